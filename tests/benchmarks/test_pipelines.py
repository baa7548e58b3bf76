import asyncio
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

from paced import Pipeline
from tests import needs
from tests.benchmarks.consumers import DRIVERS, consume, same
from tests.benchmarks.measure import race, report

streamable = needs.module("streamable")
N = 50_000


@pytest.mark.parametrize(("driver", "target"), [("threads", 4), ("asyncio", 2.5)])
def test_three_no_op_stages(benchmark, driver, target):
    work, drain = DRIVERS[driver]

    def three_stages(chain):
        drain(chain.map(work, concurrency=8).map(work, concurrency=8).map(work, concurrency=8))

    seconds = race(
        benchmark,
        lambda: three_stages(Pipeline(range(N))),
        streamable=lambda: three_stages(streamable.stream(range(N))),
    )
    ratio = seconds["streamable"] / seconds["paced"]
    report(benchmark, per_second=N / seconds["paced"], times_streamable=ratio)
    assert ratio >= target


@pytest.mark.parametrize("driver", DRIVERS)
def test_stages_overlap(benchmark, driver):
    sleep = time.sleep if driver == "threads" else asyncio.sleep

    def run():
        pipeline = Pipeline([0.16] * 40).map(same).map(sleep, concurrency=32).map(lambda _: 0.16)
        DRIVERS[driver][1](pipeline.map(sleep, concurrency=32))

    seconds = race(benchmark, run)["paced"]
    report(benchmark, milliseconds=seconds * 1000)
    assert seconds <= 0.48 * 1.05


def crunch(n):
    return sum(i * i for i in range(n))


def test_a_cpu_bound_stage_on_two_processes(benchmark):
    items = [400_000] * 60
    with ProcessPoolExecutor(2) as pool:
        consume(pool.map(crunch, items[:4]))
        seconds = race(
            benchmark,
            lambda: consume(Pipeline(items).map(crunch, executor=pool)),
            alone=lambda: consume(map(crunch, items)),
        )
    report(benchmark, times_one_process=seconds["alone"] / seconds["paced"])
    assert seconds["alone"] / seconds["paced"] >= 1.8
