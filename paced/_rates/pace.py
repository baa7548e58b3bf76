"""The pace that some rates set together: what an item costs, and spending it on all of them or none."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from paced import _checks, _clock
from paced._rules.line import GRACE, Waiter
from paced._spelling import spell
from paced._stores.memory import MEMORY
from paced._stores.store import NO_KEY, Account, Attempt, Charge, Store

Claim = tuple[Charge, ...]  # all that one start costs
Receipt = int | dict[Store, int]  # when it was spent, by each store's clock


class Terms(NamedTuple):
    """How an item is charged to one rate."""

    account: Account
    cost_of: Callable[..., float] | None = None
    key_of: Callable[..., Hashable] | None = None
    debt: bool = False

    def charge(self, cost: float, key: Hashable) -> Charge:
        account = self.account
        kind = type(cost)
        if (kind is not int and kind is not float) or not 0 <= cost <= account.quota.limit:
            cost = _checks.number("cost", cost, zero=True)
            quota = account.quota
            if cost > quota.limit and cost > 1 and not self.debt:
                rate = spell(quota.limit, quota.period / 1e9)
                raise ValueError(
                    f"a cost of {cost:.15g} can never fit in a rate of {rate}; "
                    'split the item, or use weighted(..., oversize="debt")'
                )
        if key is not NO_KEY:
            account.store.check_key(key) if account.store.remote else hash(key)
        return account, key, cost + 0.0  # the rule computes faster with floats alone


class Pace:
    """Some rates, and any `aiolimiter.AsyncLimiter`s, which only an event loop can wait for."""

    def __init__(self, terms: Sequence[Terms], limiters: Sequence[Any] = ()) -> None:
        self.terms, self.limiters = terms, limiters
        self.keyed = any(each.key_of for each in terms)
        self._stores = list(dict.fromkeys(each.account.store for each in terms))
        self._repeats = len({each.account for each in terms}) < len(terms)
        self.remote = any(store.remote for store in self._stores)
        self.slow = self.remote or bool(limiters)  # can't be asked under a lock
        self.attempt: Attempt = (
            self._attempt_across_stores
            if len(self._stores) > 1
            else self._stores[0].attempt
            if terms
            else MEMORY.attempt
        )
        self._in_debt = {each.account for each in terms if each.debt}
        self._pricing = [(each.cost_of, each.key_of, each.charge) for each in terms]
        self._times: dict[Waiter, dict[Store, int]] = {}
        self.fixed: Claim | None = None  # the claim, if every item's is the same
        if not any(each.key_of or each.cost_of for each in terms):
            self.fixed = self.price()

    def price(self, *item: Any, **named: Any) -> Claim:
        """Raises what the users' functions raise, or ValueError for a cost that can never fit."""
        claim: Claim = ()
        for cost_of, key_of, charge in self._pricing:
            cost = cost_of(*item, **named) if cost_of else 1.0
            claim += (charge(cost, key_of(*item, **named) if key_of else NO_KEY),)
        return self._merged(claim) if self._repeats else claim

    def check(self, claim: Claim) -> None:
        """Raise ValueError if a cost no longer fits its rate."""
        for account, _, cost in claim:
            if cost > account.quota.limit and account not in self._in_debt:
                Terms(account).charge(cost, NO_KEY)

    def lane(self, claim: Claim) -> Hashable:
        """Claims with the same lane wait for the same keys."""
        return claim[0][1] if len(claim) == 1 else tuple([key for _, key, _ in claim])

    def receipt(self, waiter: Waiter) -> Receipt:
        """For the start just granted."""
        return self._times.pop(waiter) if len(self._stores) > 1 else waiter.started

    def leave(self, waiter: Waiter) -> None:
        if waiter.ticket or len(self._stores) > 1:
            for store in self._stores:
                store.leave(waiter)

    def refund(self, claim: Sequence[Charge], receipt: Receipt) -> None:
        """The start didn't happen after all."""
        for account, key, cost in claim:
            account.store.settle(account, key, started(account, receipt), -cost)

    def throttle(self, claim: Claim, receipt: Receipt, wait: int) -> None:
        """A keyed claim's throttle is about its keys, and spares the rates that all keys share."""
        for account, key, _ in claim:
            if key is not NO_KEY or not self.keyed:
                account.store.throttle(account, key, started(account, receipt), wait)

    def _merged(self, claim: Claim) -> Claim:
        costs: dict[tuple[Account, Hashable], float] = {}
        for account, key, cost in claim:
            costs[account, key] = costs.get((account, key), 0) + cost
        return tuple((account, key, cost) for (account, key), cost in costs.items())

    def _attempt_across_stores(self, claim: Sequence[Charge], waiter: Waiter | None) -> int:
        """Look at memory first and commit it last. If a store refuses, the others are refunded."""
        assert waiter is not None
        parts = {store: [c for c in claim if c[0].store is store] for store in self._stores}
        if MEMORY in parts and (due := MEMORY.attempt(parts[MEMORY], waiter, commit=False)):
            return due
        times: dict[Store, int] = {}
        try:
            for store in sorted(parts, key=lambda store: not store.remote):
                if due := store.attempt(parts[store], waiter):
                    if store.remote and (waiter.for_key or due - _clock.now() > GRACE):
                        MEMORY.stand_aside(waiter)
                    return due
                times[store] = waiter.started
            self._times[waiter] = times
            return 0
        finally:
            if len(times) < len(parts):
                self.refund([charge for store in times for charge in parts[store]], times)


def started(account: Account, receipt: Receipt) -> int:
    return receipt if isinstance(receipt, int) else receipt[account.store]
