"""The README, the core's pages and examples, and the docstrings all run. Connectors' tests run their own."""

import doctest
import importlib
import re

import pytest

import paced
from tests import needs
from tests.scripts import ROOT, run_example, run_page, run_python

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("streams", "endings", "rates", "retries", "pipelines")),
]


@pytest.mark.parametrize("page", [*PAGES, "docs/acknowledging.md"])
def test_a_page_runs(page, tmp_path):
    run_page(page, tmp_path)


def test_the_page_on_seeing_a_run_draws_its_plot(tmp_path):
    needs.module("matplotlib")
    run_page("docs/observing.md", tmp_path)
    assert (tmp_path / "run.png").exists()


@pytest.mark.parametrize("module", ["_stream", "_pipeline", "_context", "_rates.rate", "_rules.retry"])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(f"paced.{module}"))
    assert (failed, tried > 0) == (0, True)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = sorted(ROOT.glob("docs/*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    members = [dir(kind) for kind in (paced.Pipeline, paced.Rate, paced.Retry, paced.Outcome)]
    names = {*paced.__all__, *paced.Options.__annotations__, *paced.Stats.__annotations__}.union(*members)
    assert [name for name in names if name[0] != "_" and not re.search(rf"`[^`]*\b{name}\b", reference)] == []


def test_the_quickstart():
    printed = run_example("quickstart.py")
    assert 10 < float(re.search(r"200 pages at ([\d.]+)", printed)[1]) <= 50
    assert "'fetched': 200" in printed


def test_the_itertools_example():
    assert run_example("with_itertools.py").endswith("'row 2.0']\nand the rest: 14\n")


def test_the_etl_example(tmp_path):
    assert "line 502: parse: amount 'free'" in run_example("csv_to_sqlite.py")
    saved = tmp_path / "saved.csv"
    saved.write_text("Orders\r\n\r\n Amount ;ID;Country\r\n1.5;1;de\r\n;;\r\n2;2; US \r\n", "utf-8-sig")
    assert run_example("csv_to_sqlite.py", saved) == "saved 2, rejected 0\nEU: 1.50\nother: 2.00\n"


def test_types_flow_through_streams_and_pipelines(tmp_path):
    needs.module("mypy")
    assert "Success" in run_python("-m", "mypy", "--cache-dir", tmp_path, "tests/typed_usage.py", cwd=ROOT)
