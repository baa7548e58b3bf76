"""The consumer's side of a run: reading the source, handing out results, acknowledging, and every ending.

It is written once, as generators of *steps*, which `steps.py` carries out on a thread or on a loop.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from inspect import isawaitable
from operator import length_hint
from typing import Any

from paced import _clock
from paced._context import scope
from paced._drivers.attempts import interrupted
from paced._drivers.bells import FOREVER, LoopBell, ThreadBell
from paced._drivers.steps import Bell, Steps, carry_out, carry_out_async
from paced._engine import leftovers, readers
from paced._engine.ending import acknowledge, close_at_exit, loud, wind_down, work_error
from paced._engine.passing import PassThrough
from paced._engine.progress import Progress
from paced._engine.run import NOTHING, Run
from paced._engine.source import SLOW_READ
from paced._lazy import asyncio
from paced._outcome import Outcome
from paced._rules.ledger import FAILED, origins
from paced._rules.meter import Meter

AWAY = 50_000  # a consumer that was gone this long will likely be gone as long again
DOZE = _clock.MILLISECOND
LONGEST_NAP = 5 * _clock.MILLISECOND

# How the consumer takes results.
RESULTS, OUTCOMES, DRAIN = range(3)


class Outlet:
    def __init__(
        self, run: Run, prefetch: bool, progress: bool, on_done: Callable[[Any], object] | None
    ) -> None:
        self.run, self.prefetch, self.on_done = run, prefetch, on_done
        self.progress = Progress(run.source.iterable) if progress else None
        self.refusal = ""  # why it can't be used
        self.failures: deque[Outcome[Any, Any]] = deque()  # of the failed entry that is first in `out`
        self.meter = Meter("inside", "away")
        self.consumer: Any = None  # the thread or task that last asked for a result
        self.inside: set[int] = set()  # threads that are in the middle of a step
        self.complete = False
        self.end: BaseException | None = None  # what ended it, once the consumer has been told
        self._over = False
        self._inline = False
        self._left_at = 0
        self._tracks = run.shared.ledger.acknowledging or any(
            s.kind in ("flat_map", "batch") for s in run.specs
        )
        self._passing = PassThrough(run) if run.specs[0].kind == "pass" else None
        self._turn = threading.RLock()
        self._fetching = False
        self._bell: Bell = ThreadBell()

    def begin(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if self.refusal:
            raise RuntimeError(self.refusal)
        run, source = self.run, self.run.source
        try:
            with run.lock:
                if run.began or run.stopped:
                    return
                source.choose_async(loop is not None and not self.prefetch)
                self._inline = not (source.pushed or source.is_async or self.prefetch)
                run.begin(loop, fed_by_threads=not (self._inline or source.is_async))
                close_at_exit(run)
                run.shared.keep_going = source.pushed or source.fail is not None
        except KeyboardInterrupt:
            run.interrupt()
            raise
        source.meter.switch("idle", run.began)

    # Fetching. Each returns False at the end; otherwise look in `run.handed`, then in `failures`.

    def fetch(self, mode: int) -> bool:
        with self._turn:
            if self._fetching:
                raise RuntimeError("the stream is already being read, further up this same call")
            if type(self._bell) is not ThreadBell or self.consumer is None:
                self.begin(None)
                self.refuse_to_block_its_loop()
                self._bell = ThreadBell()
            if self.run.source.pushed or self.consumer is None:
                self.consumer = threading.current_thread()
            me = threading.get_ident()
            try:
                self._fetching = True
                self.inside.add(me)
                carry_out(self._steps(mode), self._bell, self.run.tasks)
                return not self._over
            except BaseException as error:
                self._ended_by(error)
                self.wait_for_end()
                raise
            finally:
                self._fetching = False
                self.inside.discard(me)

    async def afetch(self, mode: int) -> bool:
        if self._fetching:
            raise RuntimeError("the stream is already being read; it serves one consumer at a time")
        bell = self._bell
        if type(bell) is not LoopBell or not bell.loop.is_running():
            loop = asyncio.get_running_loop()
            self.begin(loop)
            self.run.move_to(loop)
            bell = self._bell = LoopBell(loop)
        if self.run.source.pushed or self.consumer is None:
            self.consumer = asyncio.current_task()
        try:
            self._fetching = True
            if self._passing and not self.run.yielded % 256:
                await asyncio.sleep(0)  # with no work and no wait, nothing else would let the loop turn
            await carry_out_async(self._steps(mode), bell, self.run.specs[0].exact)
            return not self._over
        except GeneratorExit:
            raise
        except BaseException as error:
            self._ended_by(error)
            await self.await_end()
            raise
        finally:
            self._fetching = False

    def _steps(self, mode: int) -> Steps:
        run, bell = self.run, self._bell
        shared, source, lock, out = run.shared, run.source, run.lock, run.last.out
        if self._over:
            self._after_the_end(mode)
            return
        if length_hint(run.handed):  # another thread fetched while this one waited for its turn
            return
        now = _clock.now()
        self.meter.switch("inside", now)
        top_up = self._left_at and now - self._left_at > AWAY and source.quick_reads > 1 and not self._passing
        shared.keep_going = mode == OUTCOMES or source.fail is not None
        if not self._left_at and not run.stopped:
            self._start_reading()
        if run.granted:
            self._move_on()
        nap, may_doze = 0, not self._passing
        while True:
            if shared.ledger.owed and not run.stopped:
                yield from acknowledge(run)
            if self.progress:
                self.progress.show(run.done())
            step: Any = FOREVER
            with lock:
                if self._passing and not (out or run.stopped or (self._inline and run.first.drained())):
                    step = self._passing.serve(bell)
                if run.stopped:
                    break
                room = 0
                if not self._inline or shared.input_over:
                    run.observe(now)
                elif not out or (top_up and not run.readahead.fast):
                    room = run.room(now)
                if out and not room:
                    if self._grant(mode):
                        self._left_at = now = _clock.now()
                        self.meter.switch("away", now)
                        return
                    continue
                if shared.ledger.owed:
                    continue
                if shared.input_over and not out and run.over():
                    break
                if nap or not room:
                    run.readahead.waited(now)
                    shared.feeders.call()  # a reader may have counted results that have since been taken
                    if may_doze and not nap and run.readahead.fast and not shared.input_over:
                        may_doze, nap = False, DOZE  # results flow fast: let a lot gather
                        shared.feeders.add(bell, bell.ring)
                    else:
                        shared.consumers.add(bell, bell.ring)
                        if self._inline and not nap:
                            shared.feeders.add(bell, bell.ring)
            if nap or not room or type(step) is not int:
                if not run.stopped:
                    yield now + nap if nap else step if type(step) is int else step()
                with lock:
                    shared.consumers.discard(bell)
                    shared.feeders.discard(bell)
                nap = 0
            else:
                nap = self._read(room, () if out else out)
                top_up = False
            now = _clock.now()
        yield from self._end()

    def _start_reading(self) -> None:
        run, source = self.run, self.run.source
        self._left_at = _clock.now()
        if source.is_async:
            readers.start_task(run)
        elif self.prefetch and not source.pushed:
            readers.start_thread(run)
        with run.lock:
            run.fed()

    def _read(self, room: int, ready: Any) -> int:
        """Return how long to wait for a result before the next read, if that is likely to be slow.

        Without the wait, quick work would always be a slow read late, and work on this loop wouldn't start.
        """
        run, source = self.run, self.run.source
        first = not source.pulled and not source.in_memory
        source.read(1 if first else room, run.lock, run.first, ready)
        if source.ended:
            with run.lock:
                run.fed()
        elif not self._passing and (first or source.last_read > SLOW_READ):
            return min(max(source.last_read // 20, first * SLOW_READ), LONGEST_NAP)
        return 0

    def _grant(self, mode: int) -> bool:
        """Move results from `out` to the consumer's hands: one, or all that are ready if they flow fast."""
        run, shared = self.run, self.run.shared
        out = run.last.out
        if out[0].state == FAILED:
            return self._grant_failure(mode)
        if mode != DRAIN and (shared.ledger.acknowledging or not run.readahead.fast):
            lot = [out[0]]
        else:
            lot = list(out)
            if shared.irregular:
                del lot[next((at for at, entry in enumerate(lot) if entry.state == FAILED), len(lot)) :]
        untaken = iter(lot)
        run.granted, run.untaken = lot, untaken
        if len(lot) == len(out):
            out.clear()
        else:
            for _ in lot:
                out.popleft()
        run.handed = untaken
        if run.stopped:
            run.handed = NOTHING
        run.last.make_room()
        return True

    def _grant_failure(self, mode: int) -> bool:
        run = self.run
        entry = run.last.out[0]
        if mode == OUTCOMES:
            if not self.failures:
                self.failures.extend(leftovers.failure(entry, source, run.specs) for source in origins(entry))
            if len(self.failures) > 1:
                return True
            run.granted, run.untaken = [entry], NOTHING
        elif run.source.fail is not None:
            self.failures.clear()
            run.shared.ledger.retire(entry, entry.error)
        else:  # it failed while outcomes were being taken, and now results are
            run.stop(work_error(entry, run))
            return False
        run.last.out.popleft()
        run.last.make_room()
        return mode == OUTCOMES

    def _move_on(self) -> None:
        """The consumer has come back for more, so it is done with the last lot."""
        run = self.run
        if length_hint(run.untaken):
            return
        lot, run.granted = run.granted, []
        run.yielded += len(lot)
        if self._tracks:
            retire = run.shared.ledger.retire
            with run.lock:
                for entry in lot:
                    retire(entry, entry.error)
        else:
            run.untracked += len(lot)

    # Endings.

    def _end(self) -> Steps:
        run, source = self.run, self.run.source
        if not run.stopped:
            if run.shared.failure is not None:
                raise work_error(run.first_failure(), run)
            if (error := source.error) is not None:
                source.reported()
                raise loud(error, "the source")
            self.complete = True
            run.stop()
            if self.progress:
                self.progress.close(run.done())
            if self.on_done is not None and isawaitable(result := self.on_done(run.tags.counts)):
                yield result
        elif run.error is not None:
            raise run.error
        self._over = True
        yield from self._wind_down(self._bell)

    def stop_if_failed(self) -> None:
        if self.run.shared.failure is not None:
            self.run.stop(work_error(self.run.first_failure(), self.run))

    def _ended_by(self, error: BaseException) -> None:
        if not self._over:
            self._over, self.end = True, error
        self.run.interrupt()

    def _after_the_end(self, mode: int) -> None:
        """An error was raised once, as a generator's is. But a timeout around one `anext` is easily taken
        to have done no harm, and a second `run()` must not pass for success."""
        if isinstance(self.end, asyncio.CancelledError):
            raise interrupted("its consumer was cancelled")
        if self.end is not None and mode == DRAIN:
            raise interrupted(f"it raised {type(self.end).__name__}")

    def _wind_down(self, bell: Bell) -> Steps:
        if self.progress:
            self.progress.close(self.run.done())
        return wind_down(self.run, bell, self.complete)

    def close(self) -> None:
        """From the run's own work, or a signal handler that interrupted it, this can only signal."""
        self.run.stop()
        if not self._called_from_within():
            self.wait_for_end()

    async def aclose(self) -> None:
        self.run.stop()
        if not self._called_from_within():
            await self.await_end()

    def wait_for_end(self) -> None:
        bell = ThreadBell()
        carry_out(self._wind_down(bell), bell, self.run.tasks)

    async def await_end(self) -> None:
        bell = LoopBell(asyncio.get_running_loop())
        await carry_out_async(self._wind_down(bell), bell)

    def refuse_to_block_its_loop(self) -> None:
        run = self.run
        run.move_to(None)
        if (
            (tasks := run.loop_tasks)
            and not run.stopped
            and (run.solo or tasks.thread == threading.get_ident())
        ):
            raise RuntimeError("the stream runs on an event loop, where this would block; use the async form")

    def _called_from_within(self) -> bool:
        here = scope.get()
        while here is not None and here.tags is not self.run.tags:
            here = here.outer
        return here is not None or threading.get_ident() in self.inside
