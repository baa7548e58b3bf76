"""Reading the source away from the consumer: on a prefetch thread, or in a task if the source is async."""

from __future__ import annotations

import inspect
import threading

from paced import _clock
from paced._context import Scope, scope
from paced._drivers.attempts import interrupted
from paced._drivers.bells import LoopBell, ThreadBell
from paced._engine.run import Run
from paced._engine.source import PAUSE
from paced._lazy import asyncio

GRACE = 0.2  # seconds that the end of a run waits for a read, since cancelling one would finish a generator


def start_thread(run: Run) -> None:
    bell, source = ThreadBell(), run.source

    def read() -> None:
        scope.set(Scope(run.tags))
        try:
            with source.reading:  # the run before this one may still be inside the source
                while (room := _room(run, bell)) is not None:
                    if room:
                        source.read(room, run.lock, run.first, ())
                    else:
                        bell.wait()
        except BaseException as error:
            run.stop(error)

    run.on_stop(bell.ring)
    run.reader = threading.Thread(
        target=run.context.copy().run, args=[read], name="paced-prefetch", daemon=True
    )
    run.reader.start()


def start_task(run: Run) -> None:
    tasks, source = run.tasks(), run.source
    bell = tasks.bell()

    async def read() -> None:
        scope.set(Scope(run.tags))
        try:
            while (room := _room(run, bell)) is not None:
                await (_read_async(run, room) if room else bell.wait())
        except asyncio.CancelledError:
            source.note_if_cut("the stream's stop")
            run.stop(interrupted("its event loop cancelled it"))
            raise

    run.on_stop(bell.ring_soon)
    tasks.start(read(), grace=lambda: GRACE if _ends_if_cancelled(source.iterator) else 0)


def _ends_if_cancelled(iterator: object) -> bool:
    return inspect.isasyncgen(iterator) or hasattr(type(iterator), "_paced_open")  # or another stream


def _room(run: Run, bell: ThreadBell | LoopBell) -> int | None:
    """How many items to read; 0 to sleep on `bell`; None to stop."""
    with run.lock:
        run.fed()
        if run.stopped or run.shared.input_over:
            return None
        room = run.room(_clock.now())
        if not room:
            run.shared.feeders.add(bell, bell.ring)
        return room


async def _read_async(run: Run, most: int) -> None:
    source, first, lock = run.source, run.first, run.lock
    crew = first.crew
    source.meter.switch("reading", began := _clock.now())
    try:
        read = source.aiterator().__anext__
        for _ in range(most):
            item = await read()
            if not source.inbox and source.pulled and _clock.now() - began > PAUSE:
                source.ran_dry = True
            source.put(item)
            with lock:
                if crew.open:
                    crew.call()
            if first.halted:
                break
    except StopAsyncIteration:
        source.ended = True
    except BaseException as error:
        task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
        if isinstance(error, GeneratorExit) or (task and task.cancelling()):
            raise
        source.error, source.ended = error, True
    source.meter.switch("idle", _clock.now())
