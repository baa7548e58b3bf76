"""What a process asks of a shared store, and the answer. Times are nanoseconds."""

import struct
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from paced._rules.quota import Quota

FORMAT = 1  # the first byte of every stored record
BRIEF = 1.0  # seconds: the longest that one exchange may take

CHARGE, KEYED_CHARGE, SETTLE, PAUSE, PAUSE_ALL, THROTTLE, SET, LEAVE = range(8)  # kinds of step
NO_WAITER, NO_TICKET = -1, 0

FIGURES = struct.Struct("<9d")  # a Quota: what it is made from, then what the Lua script needs of it


class Step(NamedTuple):
    kind: int
    rate: str  # slots
    budget: str
    figures: bytes  # the sender's own
    age: int  # of the sender's Rate; for SET, of the call
    amount: float  # a cost, a difference or a wait
    mark: int = 0  # when the start in question was; for LEAVE, the ticket


class Request(NamedTuple):
    """Applied atomically: the steps in order, and then all the charges among them, or none."""

    steps: Sequence[Step]
    ticket: int = NO_WAITER
    longest_sleep: int = 0


class Reply(NamedTuple):
    now: int  # by the store's clock
    wait: int  # 0 for a start
    ticket: int
    for_key: bool
    # For each charge whose figures are out of date or overruled: its place among the charges, the
    # sender's figures as `set` has left them, and the figures in force.
    news: Sequence[tuple[int, bytes, bytes]]


class Outage(Exception):
    """A fault that may pass. The request may or may not have been applied."""


class Unusable(Exception):
    """A fault that waiting won't mend."""


class Connection(Protocol):
    """Used by one thread at a time, and closed after any error."""

    def exchange(self, request: Request) -> Reply: ...

    def close(self) -> None: ...


class Place(NamedTuple):
    """What each kind of store makes of an address."""

    identity: Hashable
    shown: str
    connect: Callable[[], Connection]
    close_to_fork: bool = False  # a child mustn't inherit even an unused connection


def other_format(slot: str, found: int) -> Unusable:
    return Unusable(
        f"{slot} is stored in format {found}, and this version of paced reads format {FORMAT}; "
        "run one version everywhere, or give the rate another name"
    )


def figures_of(quota: Quota) -> bytes:
    given = quota.limit, quota.period, quota.burst, quota.margin, quota.adaptive
    return FIGURES.pack(*given, quota.room, quota.window, quota.step, quota.grain)


@lru_cache(maxsize=1024)
def quota_of(figures: bytes) -> Quota:
    limit, period, burst, margin, adaptive, *_ = FIGURES.unpack(figures)
    return Quota(limit, int(period), burst, margin, bool(adaptive))
