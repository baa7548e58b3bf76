"""The stream's speed, evenness, memory and idleness."""

import asyncio
import heapq
import random
import statistics
import threading
import time
from multiprocessing.pool import ThreadPool

import pytest

from paced import PacedWorkStream
from tests import needs
from tests.benchmarks.consumers import DRIVERS, consume, same, same_async
from tests.benchmarks.measure import once, peak_megabytes, race, report
from tests.pairings import most_in_window
from tests.scripts import run_python

streamable = needs.module("streamable")
N = 100_000


@pytest.mark.parametrize(
    ("driver", "rate", "target"),
    [("threads", None, 5), ("threads", 1e9, 3), ("asyncio", None, 2.5), ("asyncio", 1e9, 2)],
)
def test_no_op_items(benchmark, driver, rate, target):
    work, drain = DRIVERS[driver]
    seconds = race(
        benchmark,
        lambda: drain(PacedWorkStream(range(N), work, concurrency=8, rate=rate)),
        streamable=lambda: drain(streamable.stream(range(N)).map(work, concurrency=8)),
    )
    ratio = seconds["streamable"] / seconds["paced"]
    report(benchmark, per_second=N / seconds["paced"], times_streamable=ratio)
    assert ratio >= target


def test_share_of_bare_worker_tasks(benchmark):
    """Tasks that share an iterator, with no order, results or accounting: the ceiling, not a target."""

    async def bare():
        async def serve():
            for item in items:
                await same_async(item)

        items = iter(range(N))
        await asyncio.gather(*(serve() for _ in range(8)))

    seconds = race(
        benchmark,
        lambda: asyncio.run(PacedWorkStream(range(N), same_async, concurrency=8).arun()),
        bare=lambda: asyncio.run(bare()),
    )
    report(benchmark, share=seconds["bare"] / seconds["paced"])
    assert seconds["bare"] < seconds["paced"]


def test_64_threads(benchmark):
    def imap():
        with ThreadPool(64) as pool:
            consume(pool.imap(same, range(N)))

    seconds = race(benchmark, lambda: consume(PacedWorkStream(range(N), same, concurrency=64)), imap=imap)
    report(benchmark, per_second=N / seconds["paced"], times_imap=seconds["imap"] / seconds["paced"])
    assert seconds["imap"] / seconds["paced"] >= 2


@pytest.mark.parametrize("rate", [100, 1000, 10_000, 50_000])
@pytest.mark.parametrize("driver", DRIVERS)
def test_even_pacing(benchmark, driver, rate):
    times = []

    def note(_):
        times.append(time.monotonic())

    async def note_async(_):
        times.append(time.monotonic())

    work = note if driver == "threads" else note_async
    once(benchmark, lambda: DRIVERS[driver][1](PacedWorkStream(range(3 * rate), work, rate=rate)))
    used = (len(times) - 1) / (max(times) - min(times)) / rate
    second, tenth = most_in_window(times, 1), most_in_window(times, 0.1)
    report(benchmark, used=used, busiest_second=second, busiest_100_ms_over_share=tenth / (rate / 10))
    assert used >= 0.98
    assert second <= rate
    assert tenth <= 1.2 * rate / 10 + 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_ordered_output_under_heavy_tailed_latency(benchmark, driver):
    chance = random.Random(1)
    latencies = [0.03 * chance.lognormvariate(0, 1.2) for _ in range(1500)]
    slots, ideal = [0.0] * 20, 0
    for latency in latencies:
        ideal = max(ideal, slots[0] + latency)
        heapq.heapreplace(slots, slots[0] + max(latency, 0.1))
    work = time.sleep if driver == "threads" else asyncio.sleep
    stream = PacedWorkStream(latencies, work, concurrency=20, work_ms=100)
    once(benchmark, lambda: DRIVERS[driver][1](stream))
    report(benchmark, share_of_ideal=ideal / stream.stats.elapsed)
    assert ideal / stream.stats.elapsed >= 0.95


@pytest.mark.parametrize(
    "flow",
    [
        "PacedWorkStream(range({n}), str)",
        "PacedWorkStream(range({n}), str, rate=Rate(10**9, per=86_400, burst=10**9))",
        "Pipeline(range({n})).map(str).flat_map(str.split).batch(50).map(len)",
    ],
    ids=["stream", "day-long window", "pipeline"],
)
def test_memory_is_flat(benchmark, flow):
    def peaks():
        return [
            peak_megabytes(f"from paced import *\nfor _ in {flow.format(n=n)}: pass")
            for n in (200_000, 2_000_000)
        ]

    small, large = once(benchmark, peaks)
    report(benchmark, megabytes_200_000=small, megabytes_2_000_000=large)
    assert large < small + 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_waiting_takes_no_cpu(benchmark, driver):
    work, drain = DRIVERS[driver]
    stream, spent = PacedWorkStream(range(100), work, rate="1/min"), []

    def watch():
        time.sleep(0.5)
        before = time.process_time()
        time.sleep(2)
        spent.append(time.process_time() - before)
        stream.close()

    watcher = threading.Thread(target=watch)
    watcher.start()
    once(benchmark, lambda: drain(stream))
    watcher.join()
    report(benchmark, cpu_ms_in_2_s=spent[0] * 1000)
    assert spent[0] < 0.002


def test_import_time(benchmark):
    def timed(module):
        code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        return float(run_python("-c", code, PYTHONDONTWRITEBYTECODE=""))

    pairs = once(benchmark, lambda: [(timed("paced"), timed("streamable")) for _ in range(15)])
    ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
    report(benchmark, paced_ms=ours * 1000, streamable_ms=theirs * 1000)
    assert ours <= theirs
