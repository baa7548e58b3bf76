"""A job's rates, on a worker in this process."""

import time

import pytest

from tests import needs

# ruff: noqa: E402
needs.module("dbos")

from paced import Rate, Throttled, settle
from paced.graph import Engine, Graph, RunFailed, each, job, parallel
from tests.graph.cluster import states, until


def now(*_):
    return time.monotonic()


def test_waiting_for_a_rate_holds_no_slot_and_the_budget_outlives_the_worker(url):
    rare, free = job(name="rare", rate="1/hour")(now), job(name="free")(now)
    graph = Graph("waiting", parallel(each(range(12), rare), each(range(30), free)))
    with Engine(url, graph, slots=1) as engine:
        run = engine.start(graph)
        until(lambda: len(run.results(free)) == 30 and run.results(rare))
    with Engine(url, graph) as engine:
        time.sleep(0.5)
        waiting = [state for label, state in states(engine.get(run.id)).items() if "rare" in label]
    assert sorted(waiting) == ["queued"] * 11 + ["succeeded"]


def test_jobs_and_other_code_share_a_rate(engine_for):
    rate = Rate("3/hour", burst=3)
    left, right = job(name="left", rate=rate)(now), job(name="right", rate=rate)(now)
    graph = Graph("shared", parallel(each(range(3), left), each(range(3), right)))
    rate.acquire()
    run = engine_for(graph).start(graph)
    until(lambda: list(states(run).values()).count("succeeded") >= 2)
    time.sleep(0.5)
    assert list(states(run).values()).count("succeeded") == 2


def test_a_throttle_pauses_the_rate(engine_for):
    starts = []

    @job(rate="5/s")
    def call(_):
        starts.append(now())
        if len(starts) == 1:
            raise Throttled(retry_after=1)

    graph = Graph("throttled", each(range(2), call))
    engine_for(graph).start(graph).wait(30)
    assert len(starts) == 3 and starts[1] - starts[0] >= 1


def test_weights_are_charged_and_settled(engine_for):
    tokens = Rate("100/hour", burst=100)

    @job(rate=tokens.weighted(lambda cost: cost))
    def ask(cost):
        settle(tokens, 1)

    graph = Graph("weighted", each([90, 90, 101], ask))
    run = engine_for(graph).start(graph)
    with pytest.raises(RunFailed, match="a cost of 101 can never fit"):
        run.wait(30)
    assert list(states(run).values()) == ["succeeded", "succeeded", "failed"]


def test_a_waiting_key_does_not_hold_up_another(engine_for):
    fetch = job(name="fetch", rate=Rate("1/min").per_key(lambda host: host))(lambda host: host)
    graph = Graph("keyed", each(["slow"] * 200 + ["other"], fetch))
    run = engine_for(graph).start(graph)
    until(lambda: run.results(fetch) == ["slow", "other"])
