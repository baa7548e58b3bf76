"""The event loop that a run's async parts use: the consumer's, or one on a thread of the run's own."""

import asyncio
import threading
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any

from paced import _clock
from paced._drivers.bells import LoopBell


class Tasks:
    """The tasks that one run has on one loop. Any thread may call these methods."""

    def __init__(self, loop: asyncio.AbstractEventLoop, thread: int, context: Context) -> None:
        self.loop, self.thread, self._context = loop, thread, context
        self._graces: dict[asyncio.Task[None], Callable[[], float] | None] = {}
        self._ending = False

    def bell(self) -> LoopBell:
        return LoopBell(self.loop, self.thread)

    def start(self, coroutine: Coroutine[Any, Any, None], grace: Callable[[], float] | None = None) -> None:
        """Run `coroutine` until `cancel`, and then for `grace()` seconds more."""
        if threading.get_ident() == self.thread:
            self._start(coroutine, grace)
        elif not self.soon(self._start, coroutine, grace):
            coroutine.close()

    def soon(self, function: Callable[..., object], *arguments: Any) -> bool:
        try:
            self.loop.call_soon_threadsafe(function, *arguments)
        except RuntimeError:  # the loop has closed
            return False
        return True

    def cancel(self) -> None:
        """On the loop only."""
        if not self._ending:
            self._ending = True
            for task, grace in self._graces.items():
                self.loop.call_later(grace(), task.cancel) if grace else task.cancel()

    def busy(self) -> bool:
        return bool(self._graces) and self.loop.is_running()

    async def finish(self) -> None:
        self.cancel()
        while self._graces:
            await asyncio.wait(self._graces)

    def submit(self, awaitable: Awaitable[Any]) -> Any:
        """A `concurrent.futures.Future` for awaiting `awaitable` on the loop."""

        async def wait() -> Any:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self.loop)

    def _start(self, coroutine: Coroutine[Any, Any, None], grace: Callable[[], float] | None) -> None:
        task = self.loop.create_task(coroutine, name="paced", context=self._context.copy())
        self._graces[task] = grace
        task.add_done_callback(self._graces.pop)
        if self._ending:
            task.cancel()


class OwnLoop:
    """A loop for a consumer that has none. It can rest with no thread between a run and its resumption,
    so that async generators and connections made on it stay usable."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.time = lambda: _clock.now() / _clock.SECOND  # type: ignore[method-assign]  # under freezegun too
        self._thread: threading.Thread | None = None
        self._closing = False
        self._disposal = weakref.finalize(self, _dispose, self.loop)
        self._disposal.atexit = False

    def start(self) -> int:
        """Make sure that it is running, and return its thread's id."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="paced-loop", daemon=True)
            self._thread.start()
        assert self._thread.ident is not None
        return self._thread.ident

    def stop(self, *, close: bool, wait: bool = True) -> None:
        thread = self._thread
        if thread is not None:
            self._closing = close
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self.loop.stop)
            if wait:
                thread.join()
                self._thread = None

    def _serve(self) -> None:
        with ThreadPoolExecutor(thread_name_prefix="paced-loop") as executor:
            self.loop.set_default_executor(executor)
            self.loop.run_forever()
            if self._closing:
                self._disposal.detach()
                _wind_up(self.loop)


def _wind_up(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop()  # leaving the block cancels stray tasks, closes generators, and closes the loop


def _dispose(loop: asyncio.AbstractEventLoop) -> None:
    """This runs in the garbage collector, on any thread, and must not wait."""
    try:
        threading.Thread(target=_wind_up, args=[loop], name="paced-loop", daemon=True).start()
    except RuntimeError:  # the interpreter is shutting down
        loop.close()
