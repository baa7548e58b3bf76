from tests import needs
from tests.scripts import run_example, run_page
from tests.servers.dynamodb import ENVIRONMENT

needs.module("boto3")


def test_the_example(tmp_path):
    printed = run_example("dynamodb_load.py", cwd=tmp_path, **ENVIRONMENT)
    assert "wrote 400 items {'eu': 100, 'us': 300}" in printed
    assert "skipped item 400: total is NaN" in printed and "skipped item 401" in printed
    assert "copied 400 items" in printed


def test_the_page(moto, tmp_path):
    address = {"127.0.0.1:5000": f"127.0.0.1:{moto.port}"}
    printed = run_page("docs/dynamodb.md", tmp_path, address, **ENVIRONMENT)
    assert "100 100.0" in printed and "item 1: total is NaN" in printed
