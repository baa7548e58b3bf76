"""One way to write a test for every pairing of consumer, work and source."""

import asyncio
import threading
import time
from bisect import bisect_left
from itertools import islice, product

import pytest

WAYS = [
    *product(["for", "async-for"], ["def", "async-def"], ["iter", "aiter"]),
    ("for", "def", "prefetch"),
    ("async-for", "async-def", "prefetch"),
    ("for", "awaitable", "iter"),
    ("async-for", "awaitable", "iter"),
]


class Pairing:
    def __init__(self, consumer, work, source):
        self.is_async, self.work_kind, self.source_kind = consumer == "async-for", work, source
        self.threaded = work == "def"
        self.options = {"prefetch": True} if source == "prefetch" else {}
        self.starts = []  # (time, item), for each call of work
        self.pulled = []

    def __enter__(self):
        self.threads_before = set(threading.enumerate())
        self.runner = asyncio.Runner()
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.assert_nothing_runs()
        finally:
            self.runner.close()

    def assert_nothing_runs(self):
        assert not asyncio.all_tasks(self.runner.get_loop())
        left = set(threading.enumerate()) - self.threads_before
        for thread in left:
            if thread.name in ("paced-loop-disposal", "paced-store"):  # nobody's to wait for, but short-lived
                wait_until(lambda thread=thread: thread not in threading.enumerate())
        assert not [thread for thread in left & set(threading.enumerate()) if thread.name.startswith("paced")]

    def source(self, items):
        def read():
            for item in items:
                self.pulled.append(item)
                yield item

        async def read_async():
            for item in read():
                yield item

        return read_async() if self.source_kind == "aiter" else read()

    def work(self, function=lambda item: item, seconds=0.0, kind=None):
        """`seconds` may be a function of the item."""

        def begin(item):
            self.starts.append((time.monotonic(), item))
            return seconds(item) if callable(seconds) else seconds

        def work(item):
            if delay := begin(item):
                time.sleep(delay)
            return function(item)

        async def work_async(item):
            await asyncio.sleep(begin(item))
            return function(item)

        kinds = {"def": work, "async-def": work_async, "awaitable": lambda item: work_async(item)}
        return kinds[kind or self.work_kind]

    def stream(self, items, function=lambda item: item, seconds=0.0, **options):
        from paced import PacedWorkStream

        return PacedWorkStream(self.source(items), self.work(function, seconds), **self.options, **options)

    def take(self, iterator, most=None, into=None):
        results = [] if into is None else into

        async def take_async():
            for _ in range(10**9 if most is None else most):
                try:
                    results.append(await anext(iterator))
                except StopAsyncIteration:
                    break

        if self.is_async:
            self.runner.run(take_async())
        else:
            for result in islice(iterator, most):
                results.append(result)
        return results

    def run(self, stream):
        return self.runner.run(stream.arun()) if self.is_async else stream.run()

    def close(self, stream):
        self.runner.run(stream.aclose()) if self.is_async else stream.close()

    def sleep(self, seconds):
        self.runner.run(asyncio.sleep(seconds)) if self.is_async else time.sleep(seconds)

    @property
    def times(self):
        return sorted(when for when, _ in self.starts)

    @property
    def started(self):
        return [item for _, item in self.starts]


@pytest.fixture(params=WAYS, ids="/".join)
def pairing(request):
    with Pairing(*request.param) as pairing:
        yield pairing


@pytest.fixture(
    params=[("for", "def", "iter"), ("async-for", "async-def", "iter")], ids=["threads", "asyncio"]
)
def driver(request):
    """For slow tests: one pairing for each driver."""
    with Pairing(*request.param) as pairing:
        yield pairing


def most_in_window(times, window):
    times = sorted(times)
    return max((bisect_left(times, start + window) - at for at, start in enumerate(times)), default=0)


def fails_on(*bad, error=ValueError):
    def work(item):
        if item in bad:
            raise error(item)
        return item

    return work


def fails_once(*bad, error=ValueError):
    pending = set(bad)

    def work(item):
        if item in pending:
            pending.remove(item)
            raise error(item)
        return item

    return work


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
