"""This process's waiters for a shared store.

Of those who wait for the same budgets, only the first stands in the store's line. The rest wait here, and
are woken in turn. So a thousand waiters cost the store no more than one, and processes get even shares.
"""

import os
import threading
from collections import OrderedDict
from itertools import count
from weakref import WeakSet

from paced import _clock
from paced._rules.line import GRACE, Waiter

Lane = tuple[str, ...]  # the slots of the budgets

ASKING = 1 << 62  # as a due time: never overdue


class Standing:
    __slots__ = ("due", "for_key", "lane", "number", "parked", "since", "ticket")

    def __init__(self, lane: Lane, number: int) -> None:
        self.lane, self.number = lane, number
        self.since = self.due = _clock.now()
        self.ticket = 0  # in the store's line
        self.for_key = self.parked = False


class Lanes:
    def __init__(self) -> None:
        self._clear()
        _all.add(self)

    def _clear(self) -> None:
        self._lock = threading.RLock()
        self._numbers = count()
        self.lanes: dict[Lane, OrderedDict[Waiter, Standing]] = {}
        self.standings: dict[Waiter, Standing] = {}

    def join(self, lane: Lane, waiter: Waiter) -> Standing:
        with self._lock:
            if waiter not in self.standings:
                standing = self.standings[waiter] = Standing(lane, next(self._numbers))
                self.lanes.setdefault(lane, OrderedDict())[waiter] = standing
            return self.standings[waiter]

    def behind(self, lane: Lane, waiter: Waiter | None) -> int:
        """Return 0 if the waiter may ask the store, since any ahead have stalled; else when to look again."""
        with self._lock:
            now = _clock.now()
            own = self.join(lane, waiter) if waiter else Standing(lane, 0)
            for other in self.lanes.get(lane, {}).values():
                if other is own or own.ticket:  # with a ticket, the store's line decides
                    break
                if other.due + GRACE >= now:
                    most = max(_clock.SECOND, len(self.standings) * _clock.MILLISECOND)
                    first = now if other.due == ASKING else max(other.due, now)
                    own.due = first + min(max(own.number - other.number, 1) * GRACE + 1, most)
                    own.parked, own.for_key = True, other.for_key
                    return own.due
            own.due, own.parked = ASKING, False
            return 0

    def leave(self, waiter: Waiter) -> Standing | None:
        with self._lock:
            standing = self.standings.pop(waiter, None)
            if standing is not None:
                lane = self.lanes[standing.lane]
                was_next = not standing.parked or next(iter(lane)) is waiter
                del lane[waiter]
                if not lane:
                    del self.lanes[standing.lane]
                elif was_next:
                    self._call_next(lane)
            return standing

    def wake(self, rate: str) -> None:
        """Wake whoever stands in the store's line for a budget of the rate with this slot."""
        with self._lock:
            for slots, lane in list(self.lanes.items()):
                if any(slot.startswith(rate + ":") for slot in slots):
                    next(iter(lane)).wake()

    def _call_next(self, lane: OrderedDict[Waiter, Standing]) -> None:
        for waiter, standing in lane.items():
            if standing.parked:
                standing.due, standing.parked = _clock.now(), False
                waiter.wake()
                return


_all: WeakSet[Lanes] = WeakSet()


def _forget_the_parents_waiters() -> None:
    for lanes in list(_all):
        lanes._clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_waiters)
