"""The Lua script gives the Python rule's answer, to the nanosecond, on random sequences."""

import random
from collections import Counter

import pytest

from paced._rules.quota import Quota
from paced._stores import messages, records
from paced._stores.messages import Request, Step, figures_of
from tests import needs

MS, SECOND = 10**6, 10**9


class Twins:
    def __init__(self, url):
        from paced._stores import redis as store

        self.store, self.client = store, needs.module("redis").Redis.from_url(url)
        assert store.SCRIPT.count("call('TIME')") == 1
        self.script = self.client.script_load(store.SCRIPT.replace("call('TIME')", "{ARGV[2], ARGV[3]}"))
        self.rows = {}

    def ask(self, request, now):
        expected, changed = records.apply(request, self.rows, now)
        with self.client.pipeline() as together:
            together.evalsha(self.script, *self.store.arguments(request), *divmod(now // 1000, 10**6))
            for slot, record, _ in changed:
                self.rows[slot] = record
                together.pttl(slot).persist(slot)  # it would expire by the real clock
            for slot in records.slots(request):
                together.persist(slot)
            answer, *lives = together.execute()
        assert self.store.reply_from(answer) == expected
        for (_, _, expires), life in zip(changed, lives[::2], strict=False):
            assert life == pytest.approx((expires - now) / MS, abs=500)
        return expected


def random_figures(pick):
    limit = pick.choice([0.5, 1, 2.5, 10, 100, 5000])
    burst = pick.choice([1, 1, max(limit // 2, 1), max(limit, 1)])
    period = pick.choice([50 * MS, SECOND, SECOND, 5 * SECOND])
    return figures_of(Quota(limit, period, burst, pick.choice([0, 0.01]), pick.random() < 0.5))


@pytest.mark.parametrize("seed", range(60))
def test_the_script_and_the_rule_agree(redis_url, name, seed):
    pick, twins, seen = random.Random(seed), Twins(redis_url), Counter()
    figures = {f"{name}:{n}": random_figures(pick) for n in range(2)}
    budgets = [(rate, f"{rate}:{key}") for rate in figures for key in ("all", "a", "b")]
    waiters = [{"ticket": 0, "budgets": pick.sample(budgets, pick.randint(1, 2))} for _ in range(6)]
    now, starts, wait = 1000 * SECOND, [], 0

    def step(kind, rate, budget, amount, mark=0):
        own = random_figures(pick) if pick.random() < 0.01 or kind == messages.SET else figures[rate]
        return Step(kind, rate, budget, own, pick.choice([0, 900 * SECOND]), amount, mark)

    def note():
        kind = pick.choice([messages.SETTLE] * 6 + [messages.THROTTLE] * 3 + list(range(3, 8)))
        if kind == messages.LEAVE:
            leaver = pick.choice(waiters)
            return step(kind, *leaver["budgets"][0], 0, leaver["ticket"])
        rate, budget, started = pick.choice(starts[-8:])
        amounts = [-30, -1, -0.5, 0.25, 3] if kind == messages.SETTLE else [0, 20 * MS, 300 * MS]
        return step(kind, rate, budget, pick.choice(amounts), started)

    for _ in range(500):
        gaps = [0, 1000, MS, 7 * MS, 30 * MS, 200 * MS, wait, wait, wait + 15 * MS]
        now += (
            -(-pick.choice(gaps if pick.random() < 0.97 else [3 * SECOND, 15 * SECOND, -SECOND]) // 1000)
            * 1000
        )
        steps = [note() for _ in range(pick.choice([0, 0, 0, 0, 1, 2]) if starts else 0)]
        waiter = pick.choice(waiters)
        for rate, budget in waiter["budgets"]:
            kind = messages.CHARGE if budget.endswith("all") else messages.KEYED_CHARGE
            steps.append(step(kind, rate, budget, pick.choice([1, 1, 1, 0, 0.25, 4, 12])))
        only_trying = pick.random() < 0.2
        ticket = messages.NO_WAITER if only_trying else waiter["ticket"]
        reply = twins.ask(Request(steps, ticket, pick.choice([200 * MS, 100 * SECOND])), now)
        wait = min(reply.wait, 2 * SECOND)
        seen["refused" if wait else "started"] += 1
        if not only_trying:
            waiter["ticket"] = reply.ticket
        if not wait:
            starts += [(rate, budget, now) for rate, budget in waiter["budgets"]]
    assert min(seen["started"], seen["refused"]) >= 5
