"""What a rate does in every store, memory included."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import paced
from tests.stores.watching import busiest, seconds_for

JITTER = 0.05  # between a start and the test's reading of the clock


def settling(rate, estimate, actual):
    rate.weighted(lambda: estimate)(lambda: paced.settle(rate, actual))()


def test_no_window_holds_more_than_the_limit(make):
    rate = make(20, per=0.4, burst=20)

    def start(_):
        asked = time.monotonic()
        rate.acquire()
        return asked, time.monotonic()

    with ThreadPoolExecutor(6) as threads:
        asked, started = zip(*threads.map(start, range(61)), strict=True)
    assert busiest(started, 0.4 - JITTER) == 20
    assert 1.2 <= max(started) - min(asked) < 4


def test_starts_are_evenly_spaced_and_idleness_earns_no_burst(make):
    rate = make("20/s")
    rate.acquire()
    time.sleep(0.3)
    assert 0.25 <= seconds_for(lambda: [rate.acquire() for _ in range(6)]) < 2


def test_a_burst_starts_at_once(make):
    rate = make("100/hour", burst=5)
    assert [rate.try_acquire() for _ in range(7)] == [True] * 5 + [False] * 2


def test_weights_fill_the_window(make):
    tokens = make("1000/min", burst=1000)
    assert [tokens.try_acquire(cost) for cost in (500, 400, 500, 100, 1)] == [True, True, False, True, False]


def test_a_cost_that_can_never_fit_spends_nothing(make):
    tokens = make("1000/min")
    with pytest.raises(ValueError, match=r"1001.*1000/min"):
        tokens.acquire(1001)
    assert tokens.try_acquire(1000)


def test_a_debt_is_paid_off_by_later_starts(make):
    rate = make(10, per=0.2).weighted(len, oversize="debt")
    assert seconds_for(lambda: (rate.acquire(30), rate.acquire(1))) >= 0.6


def test_a_heavy_waiter_is_not_starved_by_light_ones(make):
    rate, done = make(50, per=0.25, burst=50), threading.Event()

    def nibble():
        while not done.is_set():
            rate.acquire()

    with ThreadPoolExecutor(3) as threads:
        nibblers = [threads.submit(nibble) for _ in range(3)]
        time.sleep(0.1)
        try:
            assert seconds_for(rate.acquire, 50, timeout=10) < 3
        finally:
            done.set()
    assert [each.result() for each in nibblers] == [None] * 3


def test_waiters_are_served_in_order_of_arrival(make):
    rate, order = make("20/s"), []

    async def wait(number):
        await asyncio.sleep(number * 0.08)
        await rate.aacquire()
        order.append(number)

    async def main():
        rate.pause(0.7)
        await asyncio.gather(*map(wait, range(6)))

    asyncio.run(main())
    assert order == list(range(6))


def test_a_thousand_waiters_keep_the_pace(make):
    rate = make("500/s")

    async def main():
        await asyncio.gather(*(rate.aacquire() for _ in range(1000)))

    assert 2 <= seconds_for(asyncio.run, main()) < 15


def test_keys_have_budgets_of_their_own(make):
    rate = make("1/hour")
    keys = [
        "a",
        "A",
        "a ",
        b"a",
        ("a",),
        ("a", "b"),
        "a,b",
        "1",
        1,
        1.5,
        None,
        "None",
        "",
        "all",
        "é\udc80'; --",
    ]
    assert all(rate.try_acquire(key=key) for key in keys)
    assert rate.try_acquire()
    assert not any(rate.try_acquire(key=key) for key in [*keys, 1.0, True])


def test_a_waiting_key_delays_no_other(make):
    rate = make("1/hour")

    async def main():
        await rate.aacquire(key="slow")
        waiting = [asyncio.create_task(rate.aacquire(key="slow")) for _ in range(20)]
        await asyncio.sleep(0.05)
        await rate.aacquire(key="other", timeout=2)
        assert not any(task.done() for task in waiting)

    asyncio.run(main())


def test_a_refund_can_be_spent_again(make):
    tokens = make("1000/hour", burst=1000)
    settling(tokens, 900, 100)
    assert [tokens.try_acquire(901), tokens.try_acquire(900)] == [False, True]


def test_an_underestimate_is_charged(make):
    tokens = make("1000/hour", burst=1000)
    settling(tokens, 100, 900)
    assert [tokens.try_acquire(101), tokens.try_acquire(100)] == [False, True]


def test_a_refund_reaches_a_waiter(make):
    tokens = make("1000/hour", burst=1000)

    @tokens.weighted(lambda: 1000)
    def overestimated():
        waiter = threads.submit(tokens.acquire, 500, timeout=10)
        time.sleep(0.2)
        assert not waiter.done()
        paced.settle(tokens, 10)
        return waiter

    with ThreadPoolExecutor(1) as threads:
        assert seconds_for(overestimated().result) < 3


def test_a_pause_stops_every_key_and_no_burst_follows(make):
    rate = make("10/s", burst=10)
    rate.acquire(key="old")
    began = time.monotonic()
    rate.pause(0.5)
    assert not any([rate.try_acquire(), rate.try_acquire(key="old"), rate.try_acquire(key="new")])
    for _ in range(4):
        rate.acquire(key="old")
    assert time.monotonic() - began >= 0.5 + 0.3


def test_a_pause_of_one_key_spares_the_rest(make):
    rate = make("100/s")
    rate.pause(60, key="a")
    assert [rate.try_acquire(key="a"), rate.try_acquire(key="b"), rate.try_acquire()] == [False, True, True]


def test_set_reaches_a_waiter(make):
    rate = make("1/hour")
    rate.acquire()
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(rate.acquire, timeout=10)
        time.sleep(0.1)
        rate.set("100/s")
        assert seconds_for(waiter.result) < 3


def test_set_keeps_what_was_spent(make):
    rate = make("10/hour", burst=10)
    rate.acquire(6)
    rate.set("6/hour")
    assert not rate.try_acquire()


def test_a_waiter_that_times_out_or_is_cancelled_takes_nothing(make):
    rate = make("10/hour", burst=10)
    rate.acquire(6)
    with pytest.raises(TimeoutError):
        rate.acquire(5, timeout=0.05)

    async def cancel():
        task = asyncio.create_task(rate.aacquire(5))
        await asyncio.sleep(0.05)
        task.cancel()

    asyncio.run(cancel())
    rate.acquire(4, timeout=2)
    assert not rate.try_acquire()


def test_a_list_of_rates_is_spent_together_or_not_at_all(make):
    calls, tokens = make("3/hour", burst=3), make("100/hour", burst=100)
    with paced.PacedWorkStream([60, 60], str, rate=[calls, tokens.weighted(int)], prefetch=True) as stream:
        assert next(stream) == "60"
        time.sleep(0.3)
    calls.acquire(2, timeout=2)
    assert not calls.try_acquire()


def test_a_rate_in_memory_and_one_in_the_store_hold_together(make):
    slow, counted = paced.Rate("20/s"), make("100/hour", burst=100)
    assert seconds_for(paced.PacedWorkStream(range(10), str, rate=[counted, slow]).run) >= 0.45
    assert [counted.try_acquire(91), counted.try_acquire(90)] == [False, True]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_throttle_pauses_and_slows_an_adaptive_rate(make, asynchronous):
    rate, starts = make("40/s", adaptive=True), []

    def work(_):
        starts.append(time.monotonic())
        if len(starts) == 1:
            raise paced.Throttled(0.4)

    async def awork(item):
        work(item)

    paced.PacedWorkStream(range(9), awork if asynchronous else work, rate=rate, concurrency=1).run()
    assert starts[1] - starts[0] >= 0.4
    assert starts[-1] - starts[0] >= 0.4 + 8 / 40 * 1.3


def test_weights_keys_and_settling_combine(make):
    tokens = make("100/hour", burst=100)
    view = tokens.weighted(lambda item: item[1]).per_key(lambda item: item[0])
    paced.PacedWorkStream([("a", 90), ("b", 90)], lambda item: paced.settle(tokens, 30), rate=view).run()
    assert [tokens.try_acquire(cost, key=key) for key in "ab" for cost in (71, 70)] == [False, True] * 2


def test_refunds_speed_a_stream_up(make):
    tokens = make("10,000/s")

    def work(_):
        time.sleep(0.002)
        paced.settle(tokens, 10)

    stream = paced.PacedWorkStream(range(40), work, rate=tokens.weighted(lambda _: 5000))
    assert seconds_for(stream.run) < 4  # 20 s without refunds, and 8 s if they were noticed late
