"""Budgets in this process. One lock covers them all, so any list of rates commits atomically."""

import os
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import cast

from paced import _clock
from paced._rules import line
from paced._rules.budget import NEVER, Budget
from paced._rules.line import Waiter
from paced._rules.quota import Quota
from paced._stores.store import NO_KEY, Account, Charge, Store

LEAST_SWEEP = 10 * _clock.MILLISECOND


class MemoryAccount(Account):
    def __init__(self, store: Store, name: str | None, quota: Quota) -> None:
        super().__init__(store, name, quota)
        self.keyless = Budget()
        self.keyed: dict[Hashable, Budget] = {}
        self.sweep_at = NEVER
        self.all_paused_until = NEVER

    def budget(self, key: Hashable, now: int) -> Budget:
        """The key's budget. Once a window, this forgets the keys that have gone idle."""
        if key is NO_KEY:
            return self.keyless
        quota = self.quota
        if now > self.sweep_at:
            self.keyed = {key: budget for key, budget in self.keyed.items() if not budget.idle(quota, now)}
            self.sweep_at = now + max(quota.window, LEAST_SWEEP)
        budget = self.keyed.get(key)
        if budget is None:
            budget = self.keyed[key] = Budget()
            if self.all_paused_until > now:
                budget.pause(quota, now, self.all_paused_until)
        return budget

    def budgets(self) -> Iterator[Budget]:
        yield self.keyless
        yield from self.keyed.values()


class MemoryStore(Store):
    remote = False

    def __init__(self) -> None:
        self._unlock()

    def _unlock(self) -> None:
        self._lock = threading.RLock()  # reentrant: a finaliser or a signal handler may use a rate

    def account(self, name: str | None, quota: Quota) -> Account:
        return MemoryAccount(self, name, quota)

    def attempt(self, charges: Sequence[Charge], waiter: Waiter | None, commit: bool = True) -> int:
        account: MemoryAccount
        lock = self._lock
        try:  # this shape is as safe under Ctrl-C as `with`, and twice as fast
            lock.acquire()
            now = _clock.now()
            if len(charges) == 1:  # the usual case: nobody to wait behind, and nothing to commit it with
                account, key, cost = charges[0]  # type: ignore[assignment]
                budget = account.keyless if key is NO_KEY else account.budget(key, now)
                if not budget.line and not budget.admit(account.quota, now, cost, commit):
                    if waiter is not None:
                        waiter.started = now
                        if waiter.ticket and commit:
                            line.leave(waiter, now)
                    return 0
            needs = []
            for account, key, cost in charges:  # type: ignore[assignment]
                needs.append((account.budget(key, now), account.quota, cost, key is not NO_KEY))
            return line.attempt(needs, waiter, now, commit)
        finally:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:  # Ctrl-C ended the wait for it
                pass

    def leave(self, waiter: Waiter) -> None:
        with self._lock:
            line.leave(waiter, _clock.now())

    def stand_aside(self, waiter: Waiter) -> None:
        """The waiter keeps its ticket, but waits for another store."""
        with self._lock:
            line.stand_aside(waiter, _clock.now())

    def settle(self, account: Account, key: Hashable, started: int, difference: float) -> None:
        with self._lock:
            now = _clock.now()
            budget = cast(MemoryAccount, account).budget(key, now)
            budget.settle(account.quota, now, started, difference)
            if difference < 0:
                line.call_first(budget, now)

    def pause(self, account: Account, key: Hashable, wait: int) -> None:
        account = cast(MemoryAccount, account)
        with self._lock:
            now = _clock.now()
            if key is NO_KEY:
                account.all_paused_until = max(account.all_paused_until, now + wait)
            for budget in account.budgets() if key is NO_KEY else [account.budget(key, now)]:
                budget.pause(account.quota, now, now + wait)

    def throttle(self, account: Account, key: Hashable, started: int, wait: int) -> None:
        with self._lock:
            now = _clock.now()
            cast(MemoryAccount, account).budget(key, now).throttle(account.quota, now, started, now + wait)

    def change(self, account: Account, quota: Quota) -> None:
        account = cast(MemoryAccount, account)
        with self._lock:
            now = _clock.now()
            old, account.quota = account.quota, quota
            account.sweep_at = min(account.sweep_at, now + quota.window)
            for budget in account.budgets():
                budget.merge_until = NEVER
                if budget.owed <= old.burst:  # a spent burst, unlike a debt, is over within a window
                    budget.owed = min(budget.owed, quota.limit)
                line.call_first(budget, now)


MEMORY = MemoryStore()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=MEMORY._unlock)
