"""Ten minutes of random failures, throttles and closes on one shared rate. PACED_SOAK_SECONDS shortens it."""

import gc
import os
import random
import threading
import time
from collections import deque
from pathlib import Path

import pytest

from paced import PacedWorkStream, Pipeline, Rate, Retry, Throttled
from tests.benchmarks.measure import once, report
from tests.pairings import WAYS, Pairing

SECONDS = float(os.environ.get("PACED_SOAK_SECONDS", 600))
LIMIT, ITEMS = 1000, 300


class Judge:
    """A server that counts its own windows, and misbehaves at random."""

    def __init__(self, chance):
        self.chance, self.lock = chance, threading.Lock()
        self.recent, self.busiest, self.calls = deque(), 0, 0

    def arrive(self, item):
        with self.lock:
            self.recent.append(now := time.monotonic())
            while self.recent[0] <= now - 1:
                self.recent.popleft()
            self.busiest, self.calls = max(self.busiest, len(self.recent)), self.calls + 1
        return self.chance.choice([0, 0, 0.001, 0.005])

    def answer(self, item):
        luck = self.chance.random()
        if luck < 0.03:
            raise Throttled(0.01) if luck < 0.003 else ValueError() if luck < 0.01 else ConnectionError()
        return item


def one_job(chance, judge, rate):
    """Return how many times it was resumed."""
    with Pairing(*chance.choice(WAYS)) as pairing:
        source, work = pairing.source(range(ITEMS)), pairing.work(judge.answer, judge.arrive)
        ordered = chance.random() < 0.7
        options = {
            "rate": rate,
            "ordered": ordered,
            "concurrency": chance.randint(1, 16),
            "retry": Retry(ConnectionError, backoff=0.002),
            "serial_by": chance.choice([None, lambda n: n % 5]),
        }
        if chance.random() < 0.5:
            flow = PacedWorkStream(source, work, **options, **pairing.options)
        else:
            flow = (
                Pipeline(source, **pairing.options).map(work, **options).batch(7, within_ms=5).flat_map(list)
            )
        results, resumes = [], 0
        while len(results) < ITEMS:
            before = len(results)
            try:
                pairing.take(flow, most := chance.randint(1, ITEMS), into=results)
                if len(results) - before < most:
                    break
            except (ValueError, ConnectionError, Throttled):
                pass
            pairing.close(flow)
            flow, resumes = flow.resume(), resumes + 1
        pairing.take(flow, into=results)
        assert (results if ordered else sorted(results)) == list(range(ITEMS))
        return resumes


def footprint():
    gc.collect()
    time.sleep(0.2)
    megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return megabytes, threading.active_count(), len(os.listdir("/proc/self/fd"))


@pytest.mark.timeout(SECONDS + 300)
def test_soak(benchmark):
    chance = random.Random(7)
    judge, rate, resumes = Judge(chance), Rate(LIMIT), []

    def soak(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            resumes.append(one_job(chance, judge, rate))
        return footprint()

    early, late = once(benchmark, lambda: (soak(0.2 * SECONDS), soak(0.8 * SECONDS)))
    report(benchmark, calls=judge.calls, jobs=len(resumes), resumes=sum(resumes), busiest=judge.busiest)
    report(benchmark, early_megabytes_threads_descriptors=early, late_megabytes_threads_descriptors=late)
    assert judge.busiest <= LIMIT
    assert late[0] < early[0] + 2
    assert late[1:] == early[1:]
