"""All that stands between a chosen entry and its start: a pause, the slots' padding, and the rates."""

from collections.abc import Callable
from typing import Any

from paced._rules.budget import NEVER
from paced._rules.crew import ASK, Crew
from paced._rules.ledger import Entry
from paced._rules.line import Waiter
from paced._rules.slots import Slots
from paced._rules.spec import Spec


class Gates:
    """`waiter` holds the stage's place in the rates' lines, for whichever entry is next."""

    def __init__(self, spec: Spec, crew: Crew, clock: Callable[[], int], traced: bool) -> None:
        self._crew, self._clock = crew, clock
        self.pace = pace = spec.pace
        self.slow = pace is not None and pace.slow
        self.attempt = pace.attempt if pace and not pace.slow else None
        self.claim = pace.fixed if pace else None
        self.slots = Slots(spec.concurrency, spec.work_ns, spec.stagger) if spec.work_ns or traced else None
        self.paused_until = NEVER
        self.timed = self.slots is not None
        self.wake: Callable[[], object] = _nobody
        self.waiter = Waiter(_nobody)

    def wake_with(self, wake: Callable[[], object]) -> None:
        self.wake = self.waiter.wake = wake

    def pause(self, until: int) -> None:
        self.paused_until = max(self.paused_until, until)
        self.timed = True

    def price(self, entry: Entry) -> Any:
        return () if self.pace is None else self.claim or self.pace.price(entry.value)

    def admit(self, entry: Entry, claim: Any) -> int:
        """Spend a start and return 0; or return when to try again, or ASK."""
        if self.timed and (due := self.shut_until()):
            return due
        if (attempt := self.attempt) is not None:
            if due := attempt(claim, self.waiter):
                return due
            entry.claim = claim
            entry.receipt = self.waiter.started
        elif self.slow:
            return ASK
        if self.timed:
            self.occupy(entry)
        if self._crew.gated:
            self._crew.gate(False)
        return 0

    def shut_until(self) -> int:
        """When the stage's own gates open, or 0 if they are open. The rates are asked only then."""
        due = max(self.paused_until, self.slots.ready_at()) if self.slots else self.paused_until
        if due > self._clock():
            self.leave()
            return due
        self.timed = self.slots is not None
        return 0

    def occupy(self, entry: Entry) -> None:
        if self.slots:
            entry.slot = self.slots.occupy(self._clock())

    def take_over(self, old: "Gates") -> None:
        self.pause(old.paused_until)
        if self.slots and old.slots:
            self.slots.take_over(old.slots)

    def lend_waiter(self, entry: Entry, wake: Callable[[], object]) -> None:
        """The entry waits for its own key, and takes the place in that key's line with it."""
        entry.waiter, self.waiter = self.waiter, Waiter(self.wake)
        entry.waiter.wake = wake

    def reclaim_waiter(self, entry: Entry) -> None:
        self.leave()
        self.waiter, entry.waiter = entry.waiter, None
        self.waiter.wake = self.wake

    def leave(self) -> None:
        if self.pace:
            self.pace.leave(self.waiter)


def _nobody() -> None:
    """No driver is attached."""
