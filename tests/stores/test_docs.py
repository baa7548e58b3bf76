from tests.scripts import run_page


def test_the_page(tmp_path, redis_url, postgres_url):
    addresses = {"redis://localhost": redis_url, "postgresql://localhost/jobs": postgres_url}
    assert run_page("docs/sharing.md", tmp_path, addresses).startswith("one call\n")
