"""A stage that gathers items into lists. It has no work: its one worker only moves entries and keeps time."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator
from typing import Any

from paced import _checks
from paced._rules.ledger import Entry, new_entry
from paced._rules.spec import Spec
from paced._rules.stage import Shared, Stage

MOST_OPEN = 1000  # keyed batches; one more closes the oldest
MOST_CLOSED = 2  # batches that wait for the next stage, before this one takes in no more


class Batch:
    __slots__ = ("closes_at", "members", "weight")

    def __init__(self, closes_at: int) -> None:
        self.closes_at = closes_at
        self.members: list[Entry] = []
        self.weight: float = 0


class Batcher(Stage):
    __slots__ = ("_open", "_rule")

    def __init__(self, spec: Spec, shared: Shared, inbox: deque[Entry]) -> None:
        super().__init__(spec, shared, inbox)
        assert spec.batching is not None
        self._rule = spec.batching
        self._open: OrderedDict[Hashable, Batch] = OrderedDict()  # oldest first

    def turn(self, done: Entry | None = None, value: Any = None, again: bool = True) -> int:
        while self.inbox and len(self.passed) < MOST_CLOSED and not self.halted:
            if entry := self.take_in():
                self._gather(entry)
        due, now, flushing = 0, self.shared.clock(), self._flushing()
        while self._open and len(self.passed) < MOST_CLOSED and not self.halted:
            key, oldest = next(iter(self._open.items()))
            if not flushing and not 0 < oldest.closes_at <= now:
                due = oldest.closes_at
                break
            self._close(key)
        return self.rest("full" if len(self.passed) >= MOST_CLOSED else "starved", due)

    def held(self) -> int:
        return 0

    def hungry(self) -> bool:
        return False

    def drained(self) -> bool:
        """After a failure upstream, an open batch is left over, as it would be in a chain of generators."""
        return self.halted or not (self.inbox or (self._open and self.shared.failure is None))

    def make_room(self) -> None:
        if self.crew.open and (self.inbox or self._open):
            self.crew.call()

    def entries(self) -> Iterator[tuple[Entry, int]]:
        members = [entry for batch in self._open.values() for entry in batch.members]
        for entry in sorted(members, key=lambda entry: entry.turn):
            yield entry, self.position
        yield from super().entries()

    def _flushing(self) -> bool:
        shared = self.shared
        return (
            shared.input_over
            and shared.failure is None
            and not self.inbox
            and all(stage.drained() for stage in shared.stages[: self.position])
        )

    def _gather(self, entry: Entry) -> None:
        rule = self._rule
        try:
            key = rule.key(entry.value) if rule.key else None
            weight = _checks.number("weight", rule.weight(entry.value), zero=True) if rule.weight else 0
            batch = self._open.get(key)
        except Exception as error:
            self.reject(entry, error)
            return
        if batch is not None and batch.weight + weight > rule.max_weight:
            self._close(key)
            batch = None
        if batch is None:
            if len(self._open) >= MOST_OPEN:
                self._close(next(iter(self._open)))
            batch = self._open[key] = Batch(0 if rule.within is None else self.shared.clock() + rule.within)
        entry.turn = self.started = self.started + 1
        batch.members.append(entry)
        batch.weight += weight
        self.order.pop()
        if len(batch.members) >= rule.size or batch.weight >= rule.max_weight:
            self._close(key)

    def _close(self, key: Hashable) -> None:
        members = self._open.pop(key).members
        first = members[0]
        self.out.append(new_entry(first.index, first.item, [each.value for each in members], tuple(members)))
        if self.taker.open:
            self.taker.call()
