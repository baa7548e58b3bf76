"""How much of its rate a durable job uses. Each start waits for a commit."""

import time

import pytest

from tests import needs
from tests.benchmarks.measure import once, report
from tests.pairings import most_in_window

needs.module("dbos")
from paced.graph import Engine, Graph, arg, each, job  # noqa: E402


@pytest.mark.parametrize("rate", [20, 50, 200])
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_jobs_rate_is_used(benchmark, request, tmp_path, database, rate):
    url = f"sqlite:///{tmp_path}/jobs.db" if database == "sqlite" else request.getfixturevalue("postgres_url")
    times = []

    @job(rate=rate)
    def note(_):
        times.append(time.monotonic())

    graph = Graph("paced", each(arg("items"), note))
    with Engine(url, graphs=[graph]) as engine:
        once(benchmark, lambda: engine.start(graph, {"items": list(range(5 * rate))}).wait())
    used = (len(times) - 1) / (max(times) - min(times)) / rate
    report(benchmark, used=used, busiest_second=most_in_window(times, 1))
    assert most_in_window(times, 1) <= rate
    assert used >= 0.98
