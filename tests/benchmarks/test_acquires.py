"""The cost of an acquire that needn't wait, beside other limiters. Every acquire must succeed."""

import asyncio
import uuid

import pytest
from aiolimiter import AsyncLimiter

from paced import Rate
from tests import needs
from tests.benchmarks.measure import once, race, report

limits, pyrate = needs.module("limits"), needs.module("pyrate_limiter")

PLENTY = 10**9  # a second


def ours(count, weight=1, store=None):
    rate = Rate(PLENTY, name=uuid.uuid4().hex, store=store)
    rate.acquire()

    def run():
        for _ in range(count):
            rate.acquire(weight)

    return run


def with_limits(count, weight=1, store="memory://"):
    limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.storage_from_string(store))
    item, name = limits.RateLimitItemPerSecond(PLENTY), uuid.uuid4().hex

    def run():
        for _ in range(count):
            assert limiter.hit(item, name, cost=weight)

    return run


def with_pyrate(count, make_bucket, weight=1):
    limiter = pyrate.Limiter(make_bucket([pyrate.Rate(PLENTY, pyrate.Duration.SECOND)]))

    def run():
        for _ in range(count):
            assert limiter.try_acquire("a", weight)

    return run


def speeds(benchmark, count, run, **peers):
    """Acquires a second."""
    found = {name: round(count / seconds) for name, seconds in race(benchmark, run, **peers).items()}
    report(benchmark, **found)
    return found


def test_in_memory(benchmark):
    count = 20_000
    peers = {"limits": with_limits(count), "pyrate": with_pyrate(count, pyrate.InMemoryBucket)}
    found = speeds(benchmark, count, ours(count), **peers)
    assert found["paced"] >= 3 * max(found["limits"], found["pyrate"])


def test_in_memory_on_asyncio(benchmark):
    count = 100_000

    async def enter(limiter):
        for _ in range(count):
            async with limiter:
                pass

    found = speeds(
        benchmark,
        count,
        lambda: asyncio.run(enter(Rate(PLENTY))),
        aiolimiter=lambda: asyncio.run(enter(AsyncLimiter(PLENTY, 1))),
    )
    assert found["paced"] >= found["aiolimiter"] / 2


@pytest.mark.parametrize("weight", [1, 100])
def test_on_sqlite(benchmark, tmp_path, weight):
    def bucket(rates):  # as pyrate-limiter is set up for many processes, which also turns on WAL
        return pyrate.SQLiteBucket.init_from_file(rates, db_path=f"{tmp_path}/peer.db", use_file_lock=True)

    count = 2000 if weight == 1 else 500
    run = ours(count, weight, f"sqlite:///{tmp_path}/limits.db")
    found = speeds(benchmark, count, run, pyrate=with_pyrate(count, bucket, weight))
    assert found["paced"] >= 2 * found["pyrate"]


@pytest.mark.parametrize("weight", [1, 10, 1000])
def test_on_redis(benchmark, redis_url, weight):
    count = 5000 if weight < 1000 else 1000
    found = speeds(
        benchmark, count, ours(count, weight, redis_url), limits=with_limits(count, weight, redis_url)
    )
    assert found["paced"] >= found["limits"]


def test_on_postgres(benchmark, postgres_url):
    """No peer and no target: the figure is for choosing a store."""
    run = ours(3000, store=postgres_url)
    once(benchmark, run)
    report(benchmark, paced=round(3000 / benchmark.stats["mean"]))
