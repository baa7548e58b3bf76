"""What every store does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from enum import Enum

from paced._rules.line import Waiter
from paced._rules.quota import Quota


class Keyless(Enum):
    """Stands for "no key", since None is an ordinary key."""

    NO_KEY = "no key"


NO_KEY = Keyless.NO_KEY


class StoreError(ConnectionError):
    """A rate's store can't be reached or read, so nothing may start."""


class Account:
    """One rate's figures, and the store that keeps its budgets."""

    def __init__(self, store: "Store", name: str | None, quota: Quota) -> None:
        self.store, self.name, self.quota = store, name, quota


Charge = tuple[Account, Hashable, float]  # ..., key or NO_KEY, cost


class Store(ABC):
    """Applies the pacing rule to budgets, atomically. Any thread may call any method.

    Only `attempt` may block, and only if the store is `remote`; event loops call it on a thread. The
    other methods are called straight from event loops too, and must not block one. What they do takes
    effect before any later `attempt` of this process.
    """

    remote: bool

    def account(self, name: str | None, quota: Quota) -> Account:
        return Account(self, name, quota)

    def check_key(self, key: Hashable) -> None:
        """Raise TypeError for a key that this store can't keep."""
        hash(key)

    @abstractmethod
    def attempt(self, charges: Sequence[Charge], waiter: Waiter | None) -> int:
        """Spend every charge and return 0, or spend none and return when to try again, by `_clock.now`.

        A start sets `waiter.started`, by the store's own clock, and ends its wait. A refusal sets
        `waiter.for_key` and a nonzero `waiter.ticket`, and keeps its place in line.
        """

    @abstractmethod
    def leave(self, waiter: Waiter) -> None:
        """The waiter gives up its places here, if it has any."""

    @abstractmethod
    def settle(self, account: Account, key: Hashable, started: int, difference: float) -> None:
        """See `Budget.settle`."""

    @abstractmethod
    def pause(self, account: Account, key: Hashable, wait: int) -> None:
        """Pause one key for `wait` nanoseconds; with NO_KEY, the rate and all of its keys."""

    @abstractmethod
    def throttle(self, account: Account, key: Hashable, started: int, wait: int) -> None:
        """See `Budget.throttle`. It touches that one budget."""

    @abstractmethod
    def change(self, account: Account, quota: Quota) -> None:
        """Replace the figures, for those already waiting too."""


Attempt = Callable[[Sequence[Charge], Waiter | None], int]
