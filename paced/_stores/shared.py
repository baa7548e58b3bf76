"""A store that other processes use too: all that SQLite, PostgreSQL and Redis have in common."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import cast

from paced import _clock
from paced._rules import line
from paced._rules.line import Waiter
from paced._rules.quota import Quota
from paced._spelling import spell
from paced._stores import messages, slots
from paced._stores.lanes import Lanes
from paced._stores.link import RECONNECT, Link, Note, log
from paced._stores.messages import Place, Reply, Step, figures_of, quota_of
from paced._stores.store import NO_KEY, Account, Charge, Store

# Nobody can wake a waiter in another process, so it asks again this soon, to learn of a refund or a `set`.
LONGEST_SLEEP = 200 * _clock.MILLISECOND
EAGER_SLEEP, EAGER_FOR = 10 * _clock.MILLISECOND, 60 * _clock.SECOND  # after a refund, since more will follow
POLL_GAP = 2 * _clock.MILLISECOND  # with many lanes they sleep longer, to ask only this often between them
LEAST_LATE = 10 * _clock.MILLISECOND


class SharedAccount(Account):
    def __init__(self, store: Store, name: str, quota: Quota) -> None:
        super().__init__(store, name, quota)
        self.slot, self.figures = slots.of_rate(name), figures_of(quota)
        self.made_at = _clock.now()
        self.overruled_by = b""
        self.eager_until = 0

    def step(self, kind: int, budget: str, amount: float, mark: int = 0) -> Step:
        return Step(kind, self.slot, budget, self.figures, _clock.now() - self.made_at, amount, mark)

    def learn(self, own: bytes, in_force: bytes) -> None:
        if own != self.figures:
            self.figures, self.quota = own, quota_of(own)
        if in_force not in (own, self.overruled_by):
            self.overruled_by = in_force
            log.warning(
                "the rate %r is %s here, but another user's stricter %s is in force; "
                "give them the same figures, or call set() to change them for everyone",
                self.name,
                _describe(self.quota),
                _describe(quota_of(in_force)),
            )


Costs = dict[str, tuple[SharedAccount, int, float]]  # by budget: ..., kind of step, cost


class SharedStore(Store):
    remote = True

    def __init__(self, place: Place, max_outage: float) -> None:
        self._link = Link(place, max_outage)
        self._lanes = Lanes()
        self._places: dict[Waiter, Costs] = {}  # of those with a ticket
        self._usual_trip = 0.0

    def account(self, name: str | None, quota: Quota) -> Account:
        assert name is not None
        return SharedAccount(self, name, quota)

    def check_key(self, key: Hashable) -> None:
        slots.spell(key)

    def attempt(self, charges: Sequence[Charge], waiter: Waiter | None) -> int:
        costs = _by_budget(charges)
        lane, lanes = tuple(costs), self._lanes
        standing = lanes.standings.get(waiter) if waiter else None
        if waiter and standing and standing.lane != lane:
            self._step_out(waiter)
            standing = None
        if lane in lanes.lanes:
            standing = lanes.join(lane, waiter) if waiter else None
            if due := lanes.behind(lane, waiter):
                return _refuse(waiter, due, bool(standing and standing.for_key))
        ticket = standing.ticket if standing else messages.NO_TICKET if waiter else messages.NO_WAITER
        try:
            answer = self._ask(costs, ticket)
            if answer is None:
                self._link.bear(lanes.join(lane, waiter).since if waiter else 0)
        except BaseException:
            if waiter:
                self.leave(waiter)
            raise
        if answer is None:
            due, for_key = _clock.now() + int(RECONNECT * _clock.SECOND), False
        else:
            reply, asked_at = answer
            if not reply.wait:
                if waiter:
                    waiter.started = reply.now
                    if standing:
                        standing.ticket = 0
                    self.leave(waiter)
                return 0
            due, ticket, for_key = asked_at + reply.wait, reply.ticket, reply.for_key
        if waiter:
            standing = lanes.join(lane, waiter)
            standing.due, standing.ticket, standing.for_key = max(due, _clock.now()), ticket, for_key
            self._places[waiter] = costs
        return _refuse(waiter, due, for_key)

    def leave(self, waiter: Waiter) -> None:
        self._step_out(waiter)
        if not waiter.budgets:  # else it needs its ticket for the lines in memory
            waiter.ticket = 0

    def settle(self, account: Account, key: Hashable, started: int, difference: float) -> None:
        account, budget = _find(account, key)
        self._link.post(partial(account.step, messages.SETTLE, budget, difference, started))
        if difference < 0:
            was_eager, account.eager_until = account.eager_until > _clock.now(), _clock.now() + EAGER_FOR
            if not was_eager:
                self._lanes.wake(account.slot)

    def pause(self, account: Account, key: Hashable, wait: int) -> None:
        self._hold(messages.PAUSE_ALL if key is NO_KEY else messages.PAUSE, account, key, wait, 0)

    def throttle(self, account: Account, key: Hashable, started: int, wait: int) -> None:
        self._hold(messages.THROTTLE, account, key, wait, started)

    def change(self, account: Account, quota: Quota) -> None:
        account, budget = _find(account, NO_KEY)
        figures, called_at = figures_of(quota), _clock.now()
        self._link.post(
            lambda: Step(messages.SET, account.slot, budget, figures, _clock.now() - called_at, 0)
        )
        account.quota, account.figures = quota, figures
        self._lanes.wake(account.slot)

    def _hold(self, kind: int, account: Account, key: Hashable, wait: int, started: int) -> None:
        account, budget = _find(account, key)
        until = _clock.now() + wait
        self._link.post(lambda: account.step(kind, budget, max(until - _clock.now(), 0), started))

    def _step_out(self, waiter: Waiter) -> None:
        standing = self._lanes.standings.get(waiter)
        costs = self._places.pop(waiter, {})
        if standing is not None:
            if standing.ticket and not self._link.down:  # else its place will have lapsed
                for budget, (account, _, _) in costs.items():
                    self._link.post(partial(account.step, messages.LEAVE, budget, 0, standing.ticket))
            self._lanes.leave(waiter)

    def _ask(self, costs: Costs, ticket: int, again: bool = True) -> tuple[Reply, int] | None:
        charges: list[Note] = []
        sleep, now = LONGEST_SLEEP, _clock.now()
        for budget, (account, kind, cost) in costs.items():
            charges.append(partial(account.step, kind, budget, cost))
            if account.eager_until > now:
                sleep = EAGER_SLEEP
        answer = self._link.ask(charges, ticket, max(sleep, len(self._lanes.lanes) * POLL_GAP))
        if answer is None:
            return None
        reply, asked_at = answer
        for at, own, in_force in reply.news:
            list(costs.values())[at][0].learn(own, in_force)
        late = _clock.now() - asked_at - self._usual_trip
        self._usual_trip += late / 4
        if late > LEAST_LATE and again and not reply.wait and late > _margin(costs):
            # The start would happen well after the time in the log, and could crowd a later window.
            for budget, (account, _, cost) in costs.items():
                self._link.post(partial(account.step, messages.SETTLE, budget, -cost, reply.now))
            return self._ask(costs, ticket, again=False)
        return answer


def _find(account: Account, key: Hashable) -> tuple[SharedAccount, str]:
    shared = cast(SharedAccount, account)
    return shared, slots.of_budget(shared.slot, key)


def _by_budget(charges: Sequence[Charge]) -> Costs:
    """Two Rate objects with one name are one rate, so their charges add up."""
    costs: Costs = {}
    for each, key, cost in charges:
        account, budget = _find(each, key)
        if budget in costs:
            cost += costs[budget][2]
        costs[budget] = account, messages.CHARGE if key is NO_KEY else messages.KEYED_CHARGE, cost
    return costs


def _refuse(waiter: Waiter | None, due: int, for_key: bool) -> int:
    if waiter:
        waiter.ticket = waiter.ticket or next(line.tickets)
        waiter.due, waiter.for_key = due, for_key
    return due


def _margin(costs: Costs) -> float:
    return min(account.quota.period * account.quota.margin for account, _, _ in costs.values())


def _describe(quota: Quota) -> str:
    options = f"burst={quota.burst:g}, margin={quota.margin:g}, adaptive={quota.adaptive}"
    return f"{spell(quota.limit, quota.period / _clock.SECOND)} ({options})"
