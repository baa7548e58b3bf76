"""A stage whose work gives any number of results, passed on one by one as there is room.

In order, only the oldest item's children go out; a later item keeps its own until its turn. A worker whose
children have nowhere to go waits with its slot, so a generator stays on one thread or task.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Final

from paced._rules.ledger import DROPPED, FATAL, QUEUED, SKIP, Entry, new_entry
from paced._rules.spec import Spec
from paced._rules.stage import Shared, Stage

# What a worker is told after each child.
GO: Final = 0
WAIT: Final = 1  # until rung, then ask `proceed`
PARK: Final = 2  # leave the rest of the children for a resumed run


class FanOut(Stage):
    __slots__ = ("_kept", "_waiting")

    def __init__(self, spec: Spec, shared: Shared, inbox: deque[Entry]) -> None:
        super().__init__(spec, shared, inbox)
        self.plain = self.direct = False  # `held` counts more here
        self._kept = 0
        self._waiting: dict[Entry, Callable[[], None]] = {}

    def emit(self, parent: Entry, value: Any, ring: Callable[[], None]) -> int:
        if value is not SKIP:
            child = new_entry(parent.index, parent.item, value, (parent,))
            parent.unretired += 1
            parent.emitted += 1
            if not self.ordered or self.order[0] is parent:
                self.out.append(child)
                if self.taker.open:
                    self.taker.call()
            else:
                if parent.kept is None:
                    parent.kept = []
                parent.kept.append(child)
                self._kept += 1
        return self.proceed(parent, ring)

    def proceed(self, parent: Entry, ring: Callable[[], None]) -> int:
        first = not self.ordered or self.order[0] is parent
        full = (len(self.passed) if first else self._kept) >= self.buffer
        if full:
            self._waiting[parent] = ring  # before `halted` is read, since `halt` takes no lock
            self.stall()
            self.rouse_consumer()
        if self.halted and not self._still_wanted(parent):
            return PARK
        return WAIT if full else GO

    def park(self, parent: Entry) -> None:
        self.running -= 1
        self.unfinished += 1
        parent.state = QUEUED
        self._ring_all()

    def held(self) -> int:
        return len(self.order) + len(self.passed) + self._kept

    def make_room(self) -> None:
        super().make_room()
        if self._waiting and self.order:
            room = max(self.buffer - len(self.passed), 0)
            for parent in [self.order[0]] if self.ordered else list(islice(self._waiting, room)):
                if ring := self._waiting.pop(parent, None):
                    ring()
            if self._waiting:
                self.stall()

    def halt(self) -> None:
        super().halt()
        for ring in self._waiting.copy().values():
            ring()

    def release(self, entry: Entry) -> None:
        first = self.order[0] if self.ordered and self.order else None
        super().release(entry)
        if not self.ordered:
            self.make_room()
        elif self.order and self.order[0] is not first:
            self._let_out(self.order[0])
            if ring := self._waiting.pop(self.order[0], None):
                ring()
            if self._kept <= self.buffer // 2 or self.halted:
                self._ring_all()

    def pass_on(self, entry: Entry) -> None:
        self._let_out(entry)
        if entry.state == DROPPED:
            entry.rest = None
        super().pass_on(entry)

    def must_wait(self, entry: Entry) -> bool:
        """Keep a slot for the oldest unstarted item: the items after it can't finish before it does."""
        if not self.ordered or self.running < self.spec.concurrency - 1:
            return False
        return next(each for each in self.order if each.state == QUEUED) is not entry

    def entries(self) -> Iterator[tuple[Entry, int]]:
        for entry, stage in super().entries():
            for child in entry.kept or ():
                yield child, self.position + 1
            yield entry, stage

    def _let_out(self, parent: Entry) -> None:
        if parent.kept:
            self.out.extend(parent.kept)
            self._kept -= len(parent.kept)
            parent.kept = None
            if self.taker.open:
                self.taker.call()

    def _ring_all(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1]()

    def _still_wanted(self, parent: Entry) -> bool:
        """After a failure here, the items before the failed one run to their end."""
        failure = self.shared.failure
        if self.quitting or not self.ordered or failure is None or failure.stage != self.position:
            return False
        return next(each for each in self.order if each is parent or each.state in (FATAL, QUEUED)) is parent
