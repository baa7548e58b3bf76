"""A job's rates, made to hold across all workers. Only this file knows how rates work inside."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from paced import RateView, _clock, _context
from paced._drivers.bells import ThreadBell
from paced._rates.pace import Claim, Pace, Receipt, started
from paced._rates.rate import pace_of
from paced._rules.line import Waiter
from paced._rules.retry import THROTTLES_ONLY as THROTTLES_ONLY
from paced._stores import open_store
from paced._stores.memory import MEMORY
from paced._stores.store import NO_KEY, Account

_LEAST_TOLERANCE = 2_000_000  # nanoseconds

# Jobs that share an unnamed Rate share its budget, which is named for the first of them in the alphabet.
_names: WeakKeyDictionary[Account, str] = WeakKeyDictionary()


class JobRates:
    """A job's `rate` option, before it is known which database its workers share."""

    def __init__(self, job: str, rates: list[Any]) -> None:
        pace = pace_of(rates)
        assert pace is not None
        if pace.limiters:
            raise TypeError(f'job {job}: an AsyncLimiter can\'t hold across workers; use a Rate, or "5/s"')
        self.terms = pace.terms
        self.users_own = [isinstance(rate, RateView) for rate in rates]
        for position, terms in enumerate(self.terms):
            name = f"job:{job}:{position}"
            _names[terms.account] = min(name, _names.get(terms.account, name))

    @classmethod
    def of(cls, job: str, rate: Any) -> "JobRates | None":
        rates = [] if rate is None else list(rate) if isinstance(rate, list | tuple) else [rate]
        return cls(job, rates) if rates else None


class SharedPace:
    """The rates of one job on one worker.

    A rate with no store gets a twin in the runs' database. If the user made the `Rate`, both are charged,
    since other code in this process may share it.
    """

    def __init__(self, rates: JobRates, database: str) -> None:
        self.twins: dict[Account, Account] = {}
        charged = []
        for terms, users_own in zip(rates.terms, rates.users_own, strict=True):
            account = terms.account
            if account.store is MEMORY:
                if account not in self.twins:
                    name = account.name or _names[account]
                    self.twins[account] = open_store(database).account(name, account.quota)
                charged.append(terms._replace(account=self.twins[account]))
            if users_own:
                charged.append(terms)
        self.pace = Pace(charged)
        margin = min(int(each.account.quota.period * each.account.quota.margin) for each in charged)
        self.tolerance = max(margin // 2, _LEAST_TOLERANCE)
        self._booked: dict[Hashable, int] = {}
        self._tidy_at = 100
        self._lock = threading.Lock()

    def book(self, claim: Claim, earliest: int, now: int) -> int:
        """When a postponed start should come back: after the others of its key, so they don't all at once."""
        keys = self.pace.lane(claim)
        gap = max(cost * account.quota.step for account, key, cost in claim if key is not NO_KEY)
        with self._lock:
            if len(self._booked) >= self._tidy_at:
                self._booked = {each: until for each, until in self._booked.items() if until > now}
                self._tidy_at = 2 * len(self._booked) + 100
            when = max(self._booked.get(keys, 0), earliest)
            self._booked[keys] = when + int(gap)
        return when

    def turn(self, args: list[Any], kwargs: dict[str, Any]) -> "Turn":
        """Raises what the cost and key functions raise."""
        return Turn(self, self.pace.fixed or self.pace.price(*args, **kwargs))


class Turn:
    """One attempt's place in line, and then its start."""

    def __init__(self, shared: SharedPace, claim: Claim) -> None:
        self._shared, self._pace, self._claim = shared, shared.pace, claim
        self._bell = ThreadBell()
        self._waiter = Waiter(self._bell.ring)
        self._since = self._due = self._granted = _clock.now()
        self._receipt: Receipt = 0

    def postponement(self, longest_wait: float) -> float:
        """If its key is more than `longest_wait` away: in how many seconds to come back. Else 0."""
        now = _clock.now()
        if not self._waiter.for_key or max(self._due - now, now - self._since) < longest_wait * _clock.SECOND:
            return 0
        return max(self._shared.book(self._claim, self._due, now) - now, 1) / _clock.SECOND

    def take(self) -> bool:
        self._due = self._pace.attempt(self._claim, self._waiter)
        if not self._due:
            self._granted, self._receipt = _clock.now(), self._pace.receipt(self._waiter)
        return not self._due

    def keep_if_fresh(self) -> bool:
        """A start that is used late could break the window, so it is given back."""
        fresh = _clock.now() - self._granted <= self._shared.tolerance
        if not fresh:
            self.give_back()
        return fresh

    def give_back(self) -> None:
        self._pace.refund(self._claim, self._receipt)

    def wait(self, at_most: float) -> None:
        self._bell.wait(min(self._due, _clock.now() + int(at_most * _clock.SECOND)))

    def leave(self) -> None:
        self._pace.leave(self._waiter)

    def throttle(self, seconds: float) -> None:
        self._pace.throttle(self._claim, self._receipt, int(seconds * _clock.SECOND))

    @contextmanager
    def spending(self) -> Iterator[None]:
        """The scope in which `paced.settle` finds this start. What it settles reaches the twins too."""
        start = _context.Start(self._claim, self._receipt)
        try:
            with _context.Inside(start=start):
                yield
        finally:
            for (account, key, cost), (_, _, actual) in zip(self._claim, start.claim, strict=True):
                if actual != cost and (twin := self._shared.twins.get(account)):
                    twin.store.settle(twin, key, started(twin, self._receipt), actual - cost)
