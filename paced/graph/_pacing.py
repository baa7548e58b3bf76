"""A job's rates, made to hold across all workers. Only this file knows how rates work inside."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from paced import RateView, _clock, _context
from paced._drivers.bells import ThreadBell
from paced._rates.pace import Claim, Pace, Receipt, started
from paced._rates.rate import pace_of
from paced._rules.line import Waiter
from paced._stores import open_store
from paced._stores.memory import MEMORY
from paced._stores.store import Account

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

    def turn(self, args: list[Any], kwargs: dict[str, Any]) -> "Turn":
        """Raises what the cost and key functions raise."""
        return Turn(self, self.pace.fixed or self.pace.price(*args, **kwargs))


class Turn:
    """One attempt's place in line, and then its start."""

    def __init__(self, shared: SharedPace, claim: Claim) -> None:
        self._shared, self._pace, self._claim = shared, shared.pace, claim
        self._bell = ThreadBell()
        self._waiter = Waiter(self._bell.ring)
        self._due = self._granted = 0
        self._receipt: Receipt = 0

    @property
    def waits_for_key(self) -> bool:
        return self._waiter.for_key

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
