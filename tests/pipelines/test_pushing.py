import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from paced import Pipeline
from tests.pairings import fails_on, wait_until


def test_pushing_starts_work_at_once_and_finish_returns_outcomes_in_order():
    seen = []
    pipeline = Pipeline().map(fails_on(1)).map(lambda n: seen.append(n) or n, ordered=False)
    pipeline.push(0)
    wait_until(lambda: seen)
    for n in range(1, 100_000):
        pipeline.push(n)
    outcomes = pipeline.finish()
    assert [each.value for each in outcomes] == [0, None, *range(2, 100_000)]
    with pytest.raises(RuntimeError, match=r"finish\(\) has been called"):
        pipeline.push(0)


def test_push_blocks_while_the_stages_are_full_until_closed():
    release, pushed, errors = threading.Event(), [], []
    pipeline = Pipeline().map(lambda _: release.wait(), concurrency=1, buffer=3)

    def produce():
        try:
            for n in count():
                pipeline.push(n)
                pushed.append(n)
        except RuntimeError as error:
            errors.append(error)
            release.set()

    producer = threading.Thread(target=produce)
    producer.start()
    wait_until(lambda: len(pushed) == 3)
    time.sleep(0.05)
    pipeline.close()
    producer.join()
    assert pushed == [each.item for each in pipeline.leftovers] == [0, 1, 2]
    assert "closed" in str(errors[0])
    with pytest.raises(RuntimeError, match="stopped early"):
        pipeline.finish()


def test_it_is_iterated_while_other_threads_push_and_holds_them_back():
    pipeline = Pipeline().map(abs, buffer=4).map(abs, buffer=4)
    pipeline.push(0)
    results = [next(pipeline)]

    def produce():
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(pipeline.push, range(1, 2000)))
        results.append(pipeline.finish())

    producer = threading.Thread(target=produce)
    producer.start()
    time.sleep(0.1)
    assert pipeline.stats.pulled <= 9
    taken = list(pipeline)
    producer.join()
    assert sorted(taken) == list(range(1, 2000))
    assert results == [0, []]


def test_pushing_from_asyncio():
    async def main():
        pipeline = Pipeline().map(lambda n: asyncio.sleep(0, n), buffer=2).batch(7).map(sum)
        for n in range(1000):
            await pipeline.apush(n)
        return await pipeline.afinish()

    assert sum(each.value for each in asyncio.run(main())) == sum(range(1000))


def test_a_finish_that_raises_leaves_every_outcome_in_the_leftovers():
    release = threading.Event()
    pipeline = Pipeline().map(lambda n: release.wait() and fails_on(2, error=SystemExit)(n), concurrency=1)
    for n in range(4):
        pipeline.push(n)
    release.set()
    with pytest.raises(SystemExit):
        pipeline.finish()
    assert [each.state for each in pipeline.leftovers] == ["finished", "finished", "failed", "not_started"]


def test_pushing_goes_on_after_a_resume():
    pipeline = Pipeline().map(abs, buffer=2).map(abs)
    for n in range(50):
        pipeline.push(n)
    pipeline = pipeline.resume()
    pipeline.push(50)
    assert [each.value for each in pipeline.finish()] == list(range(51))
