"""What a thread or a task sleeps on. Each ring wakes one sleeper, and none is lost for being early.

`ring` never blocks and takes no lock, so a finaliser or a signal handler may call it.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import get_ident

from paced import _clock
from paced._lazy import asyncio

FOREVER = 0
TIMER_SLACK = 1_100_000


class ThreadBell:
    __slots__ = ("_rings", "ring")

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()
        self.ring = partial(self._rings.put, None)

    def wait(self, due: int = FOREVER) -> None:
        try:  # noqa: SIM105 - suppress() is slow
            self._rings.get(timeout=_clock.seconds_until(due) if due else None)
        except Empty:
            pass


class LoopBell:
    """For tasks on `loop`, which runs on `thread`. Any thread may ring it."""

    __slots__ = ("_rings", "_sleepers", "_thread", "loop")

    def __init__(self, loop: asyncio.AbstractEventLoop, thread: int | None = None) -> None:
        self.loop = loop
        self._thread = thread or get_ident()
        self._rings = 0
        self._sleepers: deque[asyncio.Future[None]] = deque()

    def ring(self) -> None:
        if get_ident() != self._thread:
            return self.ring_soon()
        while self._sleepers:
            sleeper = self._sleepers.popleft()
            if not sleeper.done():
                with suppress(RuntimeError):  # the loop has closed
                    sleeper.set_result(None)
                return
        self._rings += 1

    def ring_soon(self) -> None:
        """Safe even where the loop's own thread was interrupted, as in a signal handler."""
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.ring)

    async def wait(self, due: int = FOREVER, exact: bool = False) -> None:
        """A loop's timers run up to a millisecond late. If `exact`, poll through the last one instead."""
        if exact and due:
            if due - _clock.now() > TIMER_SLACK:
                return await self.wait(due - TIMER_SLACK)  # early: the caller looks, and waits again
            while _clock.now() < due:
                await asyncio.sleep(0)
            return
        sleeper: asyncio.Future[None] = self.loop.create_future()
        self._sleepers.append(sleeper)  # first, since a signal handler may ring between these lines
        if self._rings:
            self._rings -= 1
            self._time_out(sleeper)
            return
        if not due:
            return await sleeper
        timer = self.loop.call_later(_clock.seconds_until(due), self._time_out, sleeper)
        try:
            await sleeper
        finally:
            timer.cancel()

    def _time_out(self, sleeper: asyncio.Future[None]) -> None:
        if not sleeper.done():
            self._sleepers.remove(sleeper)
            sleeper.set_result(None)
