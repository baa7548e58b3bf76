"""A stream with no work: the consumer is its only worker, so an item starts at the moment it is yielded."""

from collections.abc import Awaitable, Callable
from typing import Any

from paced import _clock
from paced._drivers.bells import ThreadBell
from paced._drivers.steps import Bell
from paced._drivers.tasks import Asker
from paced._engine.run import Run
from paced._rules.crew import ASK
from paced._rules.ledger import Entry

AT_ONCE = 1  # a time long past


class PassThrough:
    def __init__(self, run: Run) -> None:
        self._lock, self._stage = run.lock, run.first
        self._asker = Asker(run.first)
        self._bell: Bell | None = None
        self._due = 0  # the answer to the last asking, if it was a refusal

    def serve(self, bell: Bell) -> int | Callable[[], Any]:
        """Under the lock, pass one item if its time has come. Otherwise return a step, or a maker of one."""
        stage = self._stage
        if bell is not self._bell:
            self._bell = bell
            self.ring_idle = self.ring_watcher = bell.ring
            stage.gates.wake_with(bell.ring)
        due, self._due = self._due, 0
        if due > 0:
            return due
        if stage.crew.workers != 1 or stage.crew.idle or stage.crew.watch_until or stage.crew.coming:
            stage.crew.muster(self, 1, busy=1)  # back from whatever it was last told
        step = self._finish(stage.turn())
        if step != ASK:
            return step
        assert stage.spec.pace is not None
        return self._ask if type(bell) is ThreadBell and not stage.spec.pace.limiters else self._ask_async

    def hire(self) -> None:
        raise AssertionError("a crew of one is never short")

    def _finish(self, step: Entry | int) -> int:
        if isinstance(step, int):
            return step
        stage = self._stage
        stage.turn(step, step.value, False)
        stage.meter.switch("starved", _clock.now())
        if not stage.out:  # the item was SKIP itself
            return AT_ONCE
        return 0

    def _ask(self) -> int:
        stage = self._stage
        assert stage.asking is not None and stage.spec.pace is not None
        self._answer(stage.spec.pace.attempt(stage.asking.claim, stage.gates.waiter))
        return AT_ONCE

    def _ask_async(self) -> Awaitable[None]:
        async def ask() -> None:
            self._answer(await self._asker.ask())

        return ask()

    def _answer(self, due: int) -> None:
        stage = self._stage
        with self._lock:
            if due and not stage.gates.waiter.for_key:
                self._due = due
            self._finish(stage.answered(due, again=not due))
