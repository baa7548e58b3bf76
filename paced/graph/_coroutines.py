"""The event loop on which a worker's `async def` jobs run."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any


class Abandoned(BaseException):
    """The coroutine was cancelled because its run was."""


class JobLoop:
    """One loop for all of a worker's jobs, so they can share async clients."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._serve, name="paced-graph-loop", daemon=True)
        self._thread.start()

    def finish(self, awaitable: Awaitable[Any], unwanted: Callable[[], bool], ask_every: float) -> Any:
        """Await it in the caller's context, and return or raise as it does."""
        outcome: Future[Any] = Future()

        async def guarded() -> None:
            try:
                outcome.set_result(await awaitable)
            except BaseException as error:  # SystemExit would stop the loop
                outcome.set_exception(error)

        async def spawn() -> asyncio.Task[None]:
            return asyncio.create_task(guarded())

        task = asyncio.run_coroutine_threadsafe(spawn(), self._loop)
        while not wait([outcome], ask_every).done:
            if unwanted():
                self._loop.call_soon_threadsafe(task.result().cancel)
                if isinstance(outcome.exception(), asyncio.CancelledError):
                    raise Abandoned
        return outcome.result()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _serve(self) -> None:
        with self._runner:
            self._loop.run_forever()
