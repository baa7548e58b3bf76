"""The stages of one run, their threads and tasks, and stopping them.

Workers hold the run; the run doesn't hold the stream. So dropping a stream can stop it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from operator import length_hint
from typing import Any

from paced import _clock
from paced._context import Tags
from paced._drivers.loops import OwnLoop, Tasks
from paced._drivers.tasks import TaskDriver
from paced._drivers.threads import ThreadDriver
from paced._engine.leftovers import Held, carry
from paced._engine.source import Source
from paced._lazy import asyncio
from paced._rules.batcher import Batcher
from paced._rules.crew import Sleepers
from paced._rules.fanout import FanOut
from paced._rules.ledger import CARRIED, DROPPED, FAILED, FATAL, Entry, Ledger
from paced._rules.readahead import ReadAhead
from paced._rules.spec import Spec
from paced._rules.stage import Shared, Stage
from paced._rules.trace import Trace

NOTHING: Iterator[Entry] = iter(())
_KINDS: dict[str, type[Stage]] = {"flat_map": FanOut, "batch": Batcher}


class Run:
    def __init__(
        self, source: Source, specs: Sequence[Spec], tags: Tags, ledger: Ledger, trace: Trace | None
    ) -> None:
        self.handed = NOTHING  # results that the consumer may take with no further ado
        self.lock = threading.RLock()  # never re-entered; but it knows its owner, for `interrupt`
        self.abandoned = False
        self.stopped = self.dropped = False
        self.error: BaseException | None = None  # why it was stopped, if the consumer must be told
        self.source, self.specs, self.tags = source, specs, tags
        self.shared = Shared(_clock.now, ledger, trace)
        inbox = source.inbox
        for spec in specs:
            inbox = _KINDS.get(spec.kind, Stage)(spec, self.shared, inbox).out
        self.stages = list(self.shared.stages)
        self.first, self.last = self.stages[0], self.stages[-1]
        self.first.fed_to_fit = specs[0].kind != "flat_map"
        self.solo = False  # everything happens on one event loop, so workers need no lock
        self.readahead = ReadAhead(specs[0].concurrency, specs[0].buffer)
        self.granted: list[Entry] = []  # the last lot given to the consumer...
        self.untaken = NOTHING  # ...and the rest of it: `handed`, until the run stops
        self.yielded = 0  # before that lot
        self.untracked = 0  # of those, the ones that the ledger had no need to hear of
        self.acknowledging = threading.Lock()
        self.ack_failed = False
        self.reader: threading.Thread | None = None
        self.began = self.ended = 0
        self.own_loop: OwnLoop | None = None
        self.loop_tasks: Tasks | None = None
        self.threads: list[threading.Thread] = []
        self.threads_serving = 0
        self.closers = Sleepers()  # wait for the last thread or task to end
        self.context = Context()
        self._rings: list[Callable[[], None]] = []
        self._loop_lock = threading.Lock()

    def begin(self, loop: asyncio.AbstractEventLoop | None, fed_by_threads: bool) -> None:
        """Attach drivers. `loop` is the caller's, if the caller is async."""
        self.began = _clock.now()
        self.context = copy_context()
        if self.own_loop and self.own_loop.closing:
            self.own_loop = None
        if loop is not None and self.own_loop is None:
            self.loop_tasks = self._tasks_on(loop, threading.get_ident())
        working = [spec for spec in self.specs if spec.work]
        all_async = bool(working) and all(spec.is_async for spec in working)
        self.solo = all_async and self.loop_tasks is not None and not fed_by_threads
        for stage in self.stages:
            spec = stage.spec
            stage.meter.switch("starved", self.began)
            if spec.is_async or all_async or stage.turned_async:
                TaskDriver(self, stage)
            elif spec.kind != "pass":
                ThreadDriver(self, stage)

    def take_over(self, old: Run) -> None:
        """Go on from a run that has come to rest. All that it held goes back in at the front of the inbox."""
        self.tags.counts.update(old.tags.counts)
        ledger = self.shared.ledger = old.shared.ledger
        self.untracked = old.untracked
        self.first.fed_to_fit = False
        for after, before in zip(self.stages, old.stages, strict=True):
            after.gates.take_over(before.gates)
            after.turned_async = before.turned_async
            after.gated |= before.gated
        self.own_loop, old.own_loop = (None if old.dropped else old.own_loop), None
        self.granted = old.granted[: len(old.granted) - length_hint(old.untaken)]  # yet to be moved on from
        self.yielded = -len(self.granted)
        with old.lock:
            held, in_inbox = old.held(), set(self.source.inbox.copy())
            for entry, stage in reversed(held):
                if entry.state == DROPPED:
                    ledger.retire(entry)
                elif entry not in in_inbox:
                    carry(entry, stage)
                    self.source.inbox.appendleft(entry)
                elif entry.state:
                    carry(entry, stage)

    def move_to(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """The consumer is now on `loop`, or on none. A run can leave an idle loop that it never used."""
        tasks = self.loop_tasks
        if tasks is None or self.own_loop or self.stopped or tasks.loop.is_running():
            return
        if tasks.used:
            raise RuntimeError("the stream began on an event loop that isn't running; go on in that loop")
        self.loop_tasks = self._tasks_on(loop, threading.get_ident()) if loop else None

    def _tasks_on(self, loop: asyncio.AbstractEventLoop, thread: int) -> Tasks:
        return Tasks(loop, thread, self.context, self.closers.ring_all)

    # For drivers.

    def tasks(self) -> Tasks:
        with self._loop_lock:
            if self.loop_tasks is None:
                if self.own_loop is None or self.own_loop.closing:
                    self.own_loop = OwnLoop()
                self.loop_tasks = self._tasks_on(self.own_loop.loop, self.own_loop.start())
                if self.stopped:
                    self.loop_tasks.cancel()
            return self.loop_tasks

    def start_thread(self, serve: Callable[[], None], name: str) -> None:
        thread = threading.Thread(
            target=self.context.copy().run, args=(self._serve, serve), name=f"paced-{name}", daemon=True
        )
        self.threads.append(thread)
        try:
            thread.start()
        except RuntimeError as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # it upset a lock inside `start`
                raise error.__context__ from None
            error.add_note("paced: lower the concurrency, or use async work")
            self.stop(error)

    def _serve(self, serve: Callable[[], None]) -> None:
        with self.lock:
            self.threads_serving += 1
        try:
            serve()
        except BaseException as error:
            self.stop(error)
        finally:
            with self.lock:
                self.threads_serving -= 1
                if not self.threads_serving:
                    self.closers.call()

    def on_stop(self, ring: Callable[[], None]) -> None:
        self._rings.append(ring)

    def stop(self, error: BaseException | None = None) -> None:
        """No new start, and every wait ends. Takes no lock and never waits, so it is safe anywhere."""
        if self.stopped:
            return
        self.error = self.error or error
        self.stopped = True
        self.handed = NOTHING
        self.ended = _clock.now()
        for stage in self.stages:
            stage.quitting = True
            stage.halt()
        for ring in self._rings.copy():
            ring()
        self.shared.consumers.ring_all()
        self.shared.feeders.ring_all()
        self.shared.finishers.ring_all()
        if tasks := self.loop_tasks:
            tasks.cancel()

    def interrupt(self) -> None:
        """Stop, because an exception has unwound the caller.

        On Python 3.14, Ctrl-C can land between `with` taking a lock and guarding it, and leave it held.
        """
        with suppress(RuntimeError):
            self.lock.release()
        self.stop()

    def drop(self) -> None:
        """Nobody will use the run again, or wait for it."""
        self.stop()
        if (tasks := self.loop_tasks) and self.own_loop and not self.dropped:
            self.dropped = True
            tasks.on_quiet = partial(self.own_loop.stop, close=True, wait=False)
            if not tasks.busy():
                tasks.on_quiet()

    def unlink(self) -> None:
        """Nothing is running: undo the cycles, so that the items are freed as soon as the stream is."""
        self._rings.clear()
        self.loop_tasks = None
        self.shared.stages = []
        for stage in self.stages:
            stage.leave_lines()
            stage.crew.disband()
            stage.crew.driver = None  # type: ignore[assignment]

    # For whoever feeds it, under the lock.

    def observe(self, now: int) -> None:
        self.readahead.observe(now, max(self.first.started - self.first.running, self.yielded))
        self.first.low_water = self.readahead.low_water()

    def room(self, now: int) -> int:
        """How many items may be read now. If none, whatever makes room will call the feeders."""
        first, readahead = self.first, self.readahead
        self.observe(now)
        if self.source.ran_dry:
            self.source.ran_dry = False
            readahead.ran_dry(now)
        unstarted = len(first.inbox)
        held = unstarted + first.held() + length_hint(self.untaken) * (first is self.last)
        room = readahead.room(now, held, unstarted, not first.out and first.hungry())
        if room > 0 and len(self.shared.ledger.owed) <= first.buffer and not first.halted:
            return room
        if unstarted <= first.low_water or not readahead.fast:
            first.stall()
        return 0

    def fed(self) -> None:
        """The source has been read, perhaps to its end."""
        first = self.first
        if self.stopped:
            return
        if self.source.ended:
            self.shared.input_over = True
            first.tell_if_drained()
        if first.crew.open and (first.inbox or (self.source.ended and not first.drained())):
            first.crew.call()

    # For the consumer, under the lock.

    def done(self) -> int:
        return self.shared.ledger.done + self.untracked

    def over(self) -> bool:
        return self.shared.input_over and all(stage.drained() for stage in self.stages)

    def held(self) -> list[Held]:
        """Every entry that hasn't been yielded, those nearest to the consumer first."""
        taken = len(self.granted) - length_hint(self.untaken)
        end = len(self.stages)
        held = dict.fromkeys([*self.granted[taken:], *self.last.out], end)
        for stage in reversed(self.stages):
            for entry, due_at in stage.entries():
                held.setdefault(entry, due_at)
        return [
            (e, e.stage if e.state in (CARRIED, DROPPED, FAILED, FATAL) else due_at)
            for e, due_at in held.items()
        ]

    def first_failure(self) -> Any:
        """In order, the failure that the results stopped at; otherwise the one that came first."""
        failure = self.shared.failure
        if failure is not None and (stage := self.stages[failure.stage]).ordered:
            return next((entry for entry in stage.order if entry.state == FATAL), failure)
        return failure
