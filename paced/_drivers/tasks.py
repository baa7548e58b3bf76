"""Workers as asyncio tasks, for `async def` work."""

from __future__ import annotations

import inspect
from typing import Any, cast

from paced._context import Scope, scope
from paced._drivers.attempts import PARKED, Host, children_of, interrupted, judge, reviewer
from paced._lazy import asyncio
from paced._rates.pace import Pace
from paced._rates.waiting import attempt_off_loop, await_start
from paced._rules.crew import ASK, HIRE, IDLE, QUIT
from paced._rules.fanout import PARK, WAIT, FanOut
from paced._rules.ledger import SKIP, Entry
from paced._rules.stage import Stage


class Asker:
    """Asks a stage's slow pace from a loop. A limiter's permit is kept until the rates agree as well."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._pace = stage, cast(Pace, stage.spec.pace)
        self._permits = 0

    async def ask(self) -> int:
        entry = self._stage.asking
        assert entry is not None
        for limiter in self._pace.limiters[self._permits :]:
            await limiter.acquire()
            self._permits += 1
        due = await attempt_off_loop(self._pace, entry.claim, self._stage.gates.waiter)
        if not due:
            self._permits = 0
        return due


class TaskDriver:
    def __init__(self, host: Host, stage: Stage, busy: int = 0) -> None:
        self._host, self._stage, self._tasks = host, stage, host.tasks()
        self._idle, self._watch = self._tasks.bell(), self._tasks.bell()
        self.ring_idle, self.ring_watcher = self._idle.ring, self._watch.ring
        self._asker, self._review = Asker(stage), reviewer(stage.spec)
        stage.gates.wake_with(self._watch.ring_soon)
        stage.crew.muster(self, stage.spec.concurrency, busy)

    def hire(self) -> None:
        self._tasks.start(self._serve(None, None))

    def adopt(self, entry: Entry, begun: Unawaited) -> None:
        """Go on with an attempt that a thread began, and then serve the stage in that thread's place."""
        self._tasks.start(self._serve(entry, begun))

    async def _serve(self, entry: Any, adopted: Unawaited | None) -> None:
        stage, host = self._stage, self._host
        spec, lock, solo, turn = stage.spec, host.lock, host.solo, stage.turn
        work, review = cast(Any, spec.work), self._review
        simple = spec.is_async and spec.timeout is None and not isinstance(stage, FanOut)
        here = Scope(host.tags)
        scope.set(here)
        try:
            if entry is None:
                with lock:
                    entry = stage.back(HIRE)
            while True:
                while type(entry) is Entry:
                    here.start = entry
                    try:
                        if simple:
                            value = await work(entry.value)
                        else:
                            begun, adopted = adopted, None
                            value = await self._attempt(entry, begun)
                            if value is PARKED:
                                with lock:
                                    cast(FanOut, stage).park(entry)
                                    entry = turn()
                                continue
                        if review is not None and spec.kind != "flat_map":
                            value = review(entry, value)
                    except BaseException as error:
                        if self._cut_short(error):  # not failed: the entry stays marked as running
                            raise
                        entry = self._failed(entry, error)
                        continue
                    if host.abandoned:
                        return
                    if solo:
                        entry = turn(entry, value)
                    else:
                        with lock:
                            entry = turn(entry, value)
                here.start = value = None
                if entry == QUIT:
                    return
                if entry == ASK:
                    due = await self._asker.ask()
                    with lock:
                        entry = stage.answered(due)
                    continue
                if entry > 0:
                    await self._watch.wait(entry, spec.exact)
                elif entry == IDLE:
                    await self._idle.wait()
                else:
                    self.hire()
                with lock:
                    entry = stage.back(entry)
        except asyncio.CancelledError:
            host.stop(interrupted("its event loop cancelled it"))
            with lock:
                stage.leave_lines()
            raise
        except GeneratorExit:
            raise
        except BaseException as error:
            host.stop(error)

    def _cut_short(self, error: BaseException) -> bool:
        if isinstance(error, KeyboardInterrupt) or not self._tasks.loop.is_running():
            return True
        task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
        return task is not None and task.cancelling() > 0

    def _failed(self, entry: Entry, error: BaseException) -> Entry | int:
        if isinstance(error, asyncio.CancelledError):
            cancelled = error
            error = RuntimeError("the work raised CancelledError, but the stream didn't cancel it")
            error.__cause__ = cancelled
        failure = judge(self._stage.spec, entry, error)
        with self._host.lock:
            if self._host.abandoned:
                return QUIT
            self._stage.fail(entry, *failure)
            return self._stage.turn()

    async def _attempt(self, entry: Entry, adopted: Unawaited | None) -> Any:
        spec = self._stage.spec
        if adopted and spec.pace and spec.pace.limiters:  # a thread couldn't wait for these
            delayed = not all(limiter.has_capacity() for limiter in spec.pace.limiters)
            for limiter in spec.pace.limiters:
                await limiter.acquire()
            if delayed:  # the start that the thread was granted has gone stale
                entry.receipt = await await_start(cast(Pace, spec.pace), entry.claim, None)
        if entry.rest is None:
            value = adopted.take() if adopted else cast(Any, spec.work)(entry.value)
            if inspect.isawaitable(value):
                value = await (value if spec.timeout is None else self._in_time(value))
            if spec.kind != "flat_map":
                return value
            entry.rest = children_of(self._review(entry, value) if self._review else value)
        return await self._spread(entry)

    async def _in_time(self, awaitable: Any) -> Any:
        seconds = self._stage.spec.timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                return await awaitable
        except TimeoutError as error:
            if limit.expired():
                error.args = (f"the attempt took longer than timeout={seconds:g} s",)
            raise

    async def _spread(self, entry: Entry) -> object:
        """A timeout covers each wait for a child, not the waits for room between them."""
        stage, host, bell = cast(FanOut, self._stage), self._host, self._tasks.bell()
        children, over = entry.rest, object()
        is_async, timed = hasattr(children, "__anext__"), stage.spec.timeout is not None
        while True:
            if is_async:
                child = await (self._in_time(anext(children, over)) if timed else anext(children, over))
            else:
                child = next(children, over)
            if child is over:
                return SKIP
            with host.lock:
                verdict = PARK if host.abandoned else stage.emit(entry, child, bell.ring)
            while verdict == WAIT:
                try:
                    await bell.wait()
                except asyncio.CancelledError:
                    if not stage.quitting:
                        raise
                with host.lock:
                    verdict = stage.proceed(entry, bell.ring)
            if verdict == PARK:
                return PARKED


class Unawaited:
    """Closes a coroutine that the run ended too soon to await, so that Python doesn't warn about it."""

    def __init__(self, awaitable: Any) -> None:
        self._awaitable = awaitable

    def take(self) -> Any:
        awaitable, self._awaitable = self._awaitable, None
        return awaitable

    def __del__(self) -> None:
        if asyncio.iscoroutine(self._awaitable):
            self._awaitable.close()
