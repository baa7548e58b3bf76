"""Clients of a rate-limited server, with nginx as the judge."""

import asyncio
import time
from contextlib import ExitStack

import pytest

import paced
from paced import PacedWorkStream, Rate
from tests import needs
from tests.benchmarks.measure import once, report
from tests.servers.nginx import Nginx
from tests.stores.conftest import one_database, url  # noqa: F401 - fixtures
from tests.stores.watching import busiest, process

httpx = needs.module("httpx")

LIMIT, STALL = 50, 1.5


class Calls:
    """Calls to nginx, and what it made of them. After call number `stall_at`, everything stalls once."""

    def __init__(self, address, stall_at=None):
        self.address, self.stall_at = address, stall_at
        self.starts, self.statuses, self.stalled_until = [], [], 0

    def on_threads(self, count, **options):
        def call(number):
            self.starts.append(time.monotonic())
            return self.judged(number, client.get(self.address))

        with httpx.Client(trust_env=False) as client:
            return [reply.status_code for reply in PacedWorkStream(range(count), call, **options)]

    def on_asyncio(self, count, **options):
        async def main():
            async def call(number):
                self.starts.append(time.monotonic())
                return self.judged(number, await client.get(self.address))

            async with httpx.AsyncClient(trust_env=False) as client:
                return [reply.status_code async for reply in PacedWorkStream(range(count), call, **options)]

        return asyncio.run(main())

    def judged(self, number, response):
        self.statuses.append(response.status_code)
        if number == self.stall_at:
            self.stalled_until = time.monotonic() + STALL
        if (left := self.stalled_until - time.monotonic()) > 0:
            time.sleep(left)  # holds every slot, or the whole event loop
        return response

    @property
    def refused(self):
        return self.statuses.count(429)

    @property
    def used(self):
        return (self.statuses.count(200) - 1) / (max(self.starts) - min(self.starts)) / LIMIT


@pytest.fixture
def nginx(tmp_path):
    with Nginx(tmp_path, LIMIT) as server:
        yield server.url


drivers = pytest.mark.parametrize("run", [Calls.on_threads, Calls.on_asyncio], ids=["threads", "asyncio"])


def test_the_judge_refuses_a_client_that_is_too_fast(benchmark, nginx):
    calls = Calls(nginx)
    once(benchmark, lambda: calls.on_threads(100, rate=LIMIT * 1.25))
    report(benchmark, refused=calls.refused)
    assert calls.refused >= 10


@drivers
@pytest.mark.parametrize("stall_at", [None, 200], ids=["steady", "stalled"])
def test_calls_at_the_true_limit(benchmark, nginx, run, stall_at):
    calls = Calls(nginx, stall_at)
    statuses = once(benchmark, lambda: run(calls, 500, rate=LIMIT))
    report(benchmark, refused=calls.refused, used=calls.used)
    assert statuses == [200] * 500
    assert stall_at or calls.used >= 0.98


@drivers
def test_a_limit_overstated_four_times(benchmark, nginx, run):
    calls, rate = Calls(nginx), Rate(4 * LIMIT, adaptive=True)
    statuses = once(benchmark, lambda: run(calls, 1500, rate=rate, retry=paced.http.retry()))
    refused = calls.refused / len(calls.statuses)
    report(benchmark, refused=refused, used=calls.used)
    assert statuses == [200] * 1500
    assert calls.used >= 0.70
    assert refused < 0.03


def test_four_processes_on_one_stored_rate(benchmark, tmp_path, url):  # noqa: F811
    code = """
        from http.client import HTTPConnection
        rate, nginx, calls = Rate("200/s", name="four", store=url), HTTPConnection("127.0.0.1", port), []
        rate.acquire(0)
        print("ready")
        end = float(input())
        while time.monotonic() < end:
            with rate:
                started = time.monotonic()
                nginx.request("GET", "/")
            with nginx.getresponse() as response:
                response.read()
            calls.append(f"{started} {response.status}")
        time.sleep(0.2)
        print(*calls, sep="\\n")
    """

    def run():
        with Nginx(tmp_path, 200) as nginx, ExitStack() as stack:
            children = [stack.enter_context(process(code, url=url, port=nginx.port)) for _ in range(4)]
            assert [child.stdout.readline() for child in children] == ["ready\n"] * 4
            end = time.monotonic() + 10
            for child in children:
                print(end, file=child.stdin, flush=True)
            return [[line.split() for line in child.stdout] for child in children]

    calls = once(benchmark, run)
    starts = [float(started) for each in calls for started, _ in each]
    refused = sum(status != "200" for each in calls for _, status in each)
    used = (len(starts) - 1) / (max(starts) - min(starts)) / 200
    shares = [len(each) for each in calls]
    report(benchmark, busiest_second=busiest(starts, 1), refused=refused, used=used, shares=shares)
    assert busiest(starts, 1) <= 200
    assert refused == 0
    assert used >= 0.95
    assert min(shares) >= 0.95 * max(shares)
