"""How a run ends: the error that the consumer gets, the last acknowledgements, and coming to rest."""

import atexit
import os
import threading
import weakref
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from typing import Any

from paced import _clock
from paced._drivers.attempts import add_note
from paced._drivers.bells import LoopBell, ThreadBell
from paced._drivers.loops import OwnLoop
from paced._drivers.steps import Bell, Steps, carry_out
from paced._engine.run import Run
from paced._lazy import asyncio

LOOK_AGAIN = 100 * _clock.MILLISECOND  # in case the caller's loop stops, and its tasks never end
READER_PATIENCE = 0.05  # seconds to wait for a prefetch thread that may be blocked in the source


def work_error(entry: Any, run: Run) -> BaseException:
    where = f", in stage {run.specs[entry.stage].name!r}" if len(run.specs) > 1 else ""
    error = loud(entry.error, "the work")
    add_note(error, f"raised for the item at index {entry.index}{where}")
    return error


def loud(error: BaseException, who: str) -> BaseException:
    """These would end the consumer's loop, or its task, without a word."""
    if not isinstance(error, StopIteration | StopAsyncIteration | GeneratorExit | asyncio.CancelledError):
        return error
    wrapper = RuntimeError(f"{who} raised {type(error).__name__}")
    wrapper.__cause__ = error
    return wrapper


def acknowledge(run: Run) -> Steps:
    """An item stays owed until its call returns, so a resumed run makes good one that raised."""
    source, owed = run.source, run.shared.ledger.owed
    if run.ack_failed or not run.acknowledging.acquire(blocking=False):
        return
    try:
        run.ack_failed = True
        while owed:
            entry = owed[0]
            if entry.fault is None:
                result = source.ack(entry.item)
            else:
                result = source.fail and source.fail(entry.item, entry.fault)
            if result is not None and isawaitable(result):
                yield result
            owed.popleft()
        run.ack_failed = False
    finally:
        run.acknowledging.release()
    if run.reader or run.source.is_async:  # it may be waiting for `owed` to shrink
        with run.lock:
            run.shared.feeders.call()


def wind_down(run: Run, bell: Bell, complete: bool) -> Steps:
    """Wait for the stopped run's tasks and threads. If the wait is interrupted, they are abandoned."""
    if run.abandoned or not run.began:
        return
    tasks = run.loop_tasks
    can_await = isinstance(bell, LoopBell) or tasks is None or tasks.thread != threading.get_ident()
    rested = False
    try:
        while not rested:
            with run.lock:
                run.closers.add(bell, bell.ring)
                tasks = run.loop_tasks
                rested = not (run.threads_serving or (can_await and tasks and tasks.busy()))
            if not rested:
                yield _clock.now() + LOOK_AGAIN
    finally:
        if not rested:
            run.abandoned = True
            run.drop()
    try:
        if can_await or not run.source.acks_async:
            yield from acknowledge(run)
    finally:
        _let_go(run, complete, unlink=can_await or not (tasks and tasks.busy()))


def _let_go(run: Run, complete: bool, unlink: bool) -> None:
    with run.lock:
        own_loop = run.own_loop if run.loop_tasks and unlink and not run.dropped else None
        threads, reader = run.threads, run.reader
        run.threads, run.reader = [], None
        if unlink:
            run.unlink()
    for thread in threads:
        if thread.is_alive():
            thread.join()
    if reader is not None and reader.is_alive():
        reader.join(None if complete and run.source.ended else READER_PATIENCE)
    if own_loop:
        own_loop.stop(close=complete)


_running: dict[int, weakref.ref[Run]] = {}


def close_at_exit(run: Run) -> None:
    _running[id(run)] = weakref.ref(run, partial(_running.pop, id(run)))


@atexit.register
def _close_all() -> None:
    runs = [run for ref in _running.copy().values() if (run := ref())]
    for run in runs:
        run.stop()
    with suppress(KeyboardInterrupt):
        for run in runs:
            bell = ThreadBell()
            carry_out(wind_down(run, bell, complete=True), bell, run.tasks)
        OwnLoop.close_all_resting()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)
