"""The event loop that a run's async parts use: the consumer's, or one on a thread of the run's own."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from contextvars import Context
from typing import Any, ClassVar

from paced import _clock
from paced._drivers.bells import LoopBell
from paced._lazy import asyncio

Grace = Callable[[], float] | None


class Tasks:
    """The tasks that one run has on one loop. Any thread may call these methods.

    `on_quiet` is called, on the loop, whenever the last of them has ended.
    """

    def __init__(
        self, loop: asyncio.AbstractEventLoop, thread: int, context: Context, on_quiet: Callable[[], None]
    ) -> None:
        self.loop, self.thread, self.on_quiet = loop, thread, on_quiet
        self._context = context
        self._graces: dict[asyncio.Task[None], Grace] = {}
        self._unborn: set[Coroutine[Any, Any, None]] = set()
        self._ending = self.used = False

    def bell(self) -> LoopBell:
        self.used = True
        return LoopBell(self.loop, self.thread)

    def start(self, coroutine: Coroutine[Any, Any, None], grace: Grace = None) -> None:
        """Run `coroutine` until `cancel`, and then for `grace()` seconds more."""
        if threading.get_ident() == self.thread:
            return self._start(coroutine, grace)
        try:
            self._unborn.add(coroutine)
            self.loop.call_soon_threadsafe(self._start, coroutine, grace)
        except BaseException as error:  # the loop has closed, or Ctrl-C
            self._unborn.discard(coroutine)
            if not isinstance(error, RuntimeError):
                raise
            coroutine.close()

    def cancel(self) -> None:
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._cancel)

    def busy(self) -> bool:
        return bool(self._unborn or self._graces) and self.loop.is_running()

    def wait_for(self, awaitable: Awaitable[Any]) -> None:
        """From another thread, await something on the loop."""

        async def wait() -> None:
            await awaitable

        future = asyncio.run_coroutine_threadsafe(wait(), self.loop)
        try:
            while not futures.wait([future], timeout=0.1).done:
                if not self.loop.is_running():
                    raise RuntimeError(f"the stream's event loop stopped before {awaitable!r} finished")
            future.result()
        finally:
            future.cancel()

    def _start(self, coroutine: Coroutine[Any, Any, None], grace: Grace) -> None:
        """Not through the loop's task factory: an eager one would run the worker under the run's lock."""
        task = asyncio.Task(coroutine, loop=self.loop, name="paced", context=self._context.copy())
        self._graces[task] = grace
        self._unborn.discard(coroutine)
        task.add_done_callback(self._ended)
        if self._ending:
            task.cancel()

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._graces[task]
        if not self._graces:
            self.on_quiet()

    def _cancel(self) -> None:
        if not self._ending:
            self._ending = True
            for task, grace in self._graces.items():
                if grace and (seconds := grace()):
                    self.loop.call_later(seconds, task.cancel)
                else:
                    task.cancel()


class OwnLoop:
    """A loop for a consumer that has none. It can rest with no thread between a run and its resumption,
    so that async generators and connections made on it stay usable."""

    _all: ClassVar[weakref.WeakSet[OwnLoop]] = weakref.WeakSet()

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.time = lambda: _clock.now() / _clock.SECOND  # type: ignore[method-assign]  # under freezegun too
        self._thread: threading.Thread | None = None
        self.closing = False
        self._disposal = weakref.finalize(self, _dispose, self.loop)
        self._disposal.atexit = False
        self._all.add(self)

    def start(self) -> int:
        """Make sure that it is running, and return its thread's id."""
        if self._thread is None:
            running = threading.Event()
            self.loop.call_soon_threadsafe(running.set)
            self._thread = threading.Thread(target=self._serve, name="paced-loop", daemon=True)
            self._thread.start()
            running.wait()
        assert self._thread.ident is not None
        return self._thread.ident

    def stop(self, *, close: bool, wait: bool = True) -> None:
        thread = self._thread
        if thread is not None and not self.closing:
            self.closing = close
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self.loop.stop)
            if wait:
                thread.join()
                self._thread = None

    @classmethod
    def close_all_resting(cls) -> None:
        """At exit, for streams that ended early and were never resumed or dropped."""
        for each in list(cls._all):
            if each._thread is None and each._disposal.detach():
                _wind_up(each.loop)

    def _serve(self) -> None:
        with futures.ThreadPoolExecutor(thread_name_prefix="paced-loop") as executor:
            self.loop.set_default_executor(executor)
            self.loop.run_forever()
            if self.closing:
                self._disposal.detach()
                _wind_up(self.loop)


def _wind_up(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        # One turn starts what finalisers have scheduled. Leaving the block then cancels stray tasks, closes
        # generators, and closes the loop.
        runner.get_loop().run_until_complete(asyncio.sleep(0))


def _dispose(loop: asyncio.AbstractEventLoop) -> None:
    """This runs in the garbage collector, on any thread, and must not wait."""
    try:
        threading.Thread(target=_wind_up, args=[loop], name="paced-loop-disposal", daemon=False).start()
    except RuntimeError:  # the interpreter is shutting down
        loop.close()
