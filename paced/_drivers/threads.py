"""Workers on threads, for `def` work."""

import time
from inspect import isawaitable
from typing import Any, cast

from paced._context import Scope, scope
from paced._drivers import FREE_THREADED
from paced._drivers.attempts import PARKED, Host, children_of, judge, reviewer
from paced._drivers.bells import ThreadBell
from paced._drivers.tasks import TaskDriver, Unawaited
from paced._rules.crew import ASK, HIRE, IDLE, QUIT
from paced._rules.fanout import PARK, WAIT, FanOut
from paced._rules.ledger import SKIP, Entry
from paced._rules.stage import Stage


class ThreadDriver:
    """Serves a stage until its work returns an awaitable. The stage then passes to a `TaskDriver`."""

    def __init__(self, host: Host, stage: Stage) -> None:
        self._host, self._stage = host, stage
        self._idle, self._watch = ThreadBell(), ThreadBell()
        self.ring_idle, self.ring_watcher = self._idle.ring, self._watch.ring
        self._successor: TaskDriver | None = None
        spec = stage.spec
        self._async_only = (
            "timeout" if spec.timeout else "an AsyncLimiter" if spec.pace and spec.pace.limiters else ""
        )
        stage.gates.wake_with(self.ring_watcher)
        stage.crew.muster(self, 1 if self._async_only else spec.concurrency)
        host.on_stop(self._ring_all)

    def hire(self) -> None:
        self._host.start_thread(self._serve, self._stage.spec.name)

    def _ring_all(self) -> None:
        """Each worker that leaves rings for the next."""
        self.ring_idle()
        self.ring_watcher()

    def _serve(self) -> None:
        stage, lock = self._stage, self._host.lock
        here = Scope(self._host.tags)
        scope.set(here)
        if stage.spec.prepare:
            stage.spec.prepare()
        verdict: int = HIRE
        while verdict != QUIT:
            if verdict == ASK:
                step = self._ask()
            else:
                with lock:
                    step = QUIT if self._successor else stage.back(verdict)
            verdict = self._work(step, here) if type(step) is Entry else cast(int, step)
            if verdict > 0:
                self._watch.wait(verdict)
            elif verdict == IDLE:
                self._idle.wait()
            elif verdict == HIRE:
                self.hire()
        self.ring_idle()

    def _work(self, entry: Any, here: Scope) -> int:
        """Run entries for as long as the stage has them."""
        stage, host = self._stage, self._host
        lock, turn, work = host.lock, stage.turn, cast(Any, stage.spec.work)
        acquire, release = lock.acquire, lock.release
        review, fans_out = reviewer(stage.spec), isinstance(stage, FanOut)
        plain: type | None = None  # the type of the last result, which wasn't awaitable
        while type(entry) is Entry:
            here.start = entry
            try:
                value = entry.rest if fans_out and entry.rest is not None else work(entry.value)
                if type(value) is not plain:
                    if isawaitable(value):
                        return self._hand_over(entry, value)
                    if fans_out and entry.rest is None:
                        entry.rest = children_of(review(entry, value) if review else value)
                    if fans_out and hasattr(entry.rest, "__anext__"):
                        return self._hand_over(entry, None)
                    if self._async_only:
                        self._refuse()
                    if not fans_out:
                        plain = type(value)
                    elif (value := self._spread(entry)) is PARKED:
                        with lock:
                            entry = self._after(cast(FanOut, stage).park, entry)
                        continue
                if review is not None and not fans_out:
                    value = review(entry, value)
            except BaseException as error:
                failure = judge(stage.spec, entry, error)
                with lock:
                    entry = self._after(stage.fail, entry, *failure)
                continue
            if not acquire(False):
                _acquire_politely(lock)
            try:
                if self._successor is None and not host.abandoned:
                    entry = turn(entry, value)
                else:
                    entry = self._after(turn, entry, value, False)
            finally:
                release()
        here.start = None
        return cast(int, entry)

    def _after(self, record: Any, *arguments: Any) -> Entry | int:
        """Record how an attempt ended, and get this worker's next step."""
        if self._host.abandoned:
            return QUIT
        record(*arguments)
        return self._stage.turn() if self._successor is None else self._resign()

    def _resign(self) -> int:
        crew = self._stage.crew
        crew.resign()
        if crew.open and not self._stage.quitting:
            crew.call()
        return QUIT

    def _spread(self, entry: Entry) -> object:
        stage, host, bell = cast(FanOut, self._stage), self._host, ThreadBell()
        lock = host.lock
        for child in entry.rest:
            if not lock.acquire(False):
                _acquire_politely(lock)
            try:
                verdict = PARK if host.abandoned else stage.emit(entry, child, bell.ring)
            finally:
                lock.release()
            while verdict == WAIT:
                bell.wait()
                with lock:
                    verdict = stage.proceed(entry, bell.ring)
            if verdict == PARK:
                return PARKED
        return SKIP

    def _ask(self) -> Entry | int:
        stage = self._stage
        assert stage.asking is not None and stage.spec.pace is not None
        due = stage.spec.pace.attempt(stage.asking.claim, stage.gates.waiter)
        with self._host.lock:
            if self._successor is None:
                return stage.answered(due)
            stage.answered(due, again=False)
            return self._resign()

    def _hand_over(self, entry: Entry, awaitable: Any) -> int:
        stage, begun = self._stage, Unawaited(awaitable)
        with self._host.lock:
            if self._host.abandoned:
                return QUIT
            if self._successor is None:
                self._successor = TaskDriver(
                    self._host, stage, busy=stage.running + (stage.asking is not None)
                )
                stage.turned_async = True
                self._ring_all()
                if stage.crew.open and not stage.quitting:
                    stage.crew.call()
        self._successor.adopt(entry, begun)
        return QUIT

    def _refuse(self) -> None:
        self._host.stop(
            TypeError(
                f"{self._async_only} needs async work, but the work returned no awaitable, and a thread "
                "can't be stopped or wait for an AsyncLimiter. Make the work an async def, or use the "
                "client's own timeout and a paced.Rate"
            )
        )


def _acquire_politely(lock: Any) -> None:
    """Let the holder finish first, and take the lock with the GIL held.

    A thread that blocks on the lock gets it while it lacks the GIL, and so blocks the other in turn. The two
    then switch at every item.
    """
    for _ in range(0 if FREE_THREADED else 20):
        time.sleep(0.00001)
        if lock.acquire(False):
            return
    lock.acquire()
