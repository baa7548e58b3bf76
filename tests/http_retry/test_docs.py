import re

from tests import needs
from tests.scripts import run_example, run_page


def test_the_page(tmp_path, server):
    needs.module("httpx")
    server.script = [(429, {"retry-after-ms": 50})]
    assert run_page("docs/http.md", tmp_path, {"https://api.example.com": server.url}) == "200\n200\n"
    assert len(server.times) == 23


def test_the_httpx_client():
    needs.module("httpx")
    assert run_example("httpx_client.py").startswith("fetched 100 users, the last /users/99;")


def test_the_llm_client():
    needs.module("httpx")
    printed = run_example("llm_client.py")
    assert printed.startswith("30 answers, the last 'Report 29, in short'; 0 refused")
    reserved, used = map(int, re.search(r"reserved (\d+) tokens and used (\d+)", printed).groups())
    assert 30 * 50 < used < reserved


def test_the_crawler():
    seconds = re.match(r"crawled 45 pages of 3 hosts in ([\d.]+) s", run_example("crawler.py"))[1]
    assert float(seconds) >= 14 / 8
