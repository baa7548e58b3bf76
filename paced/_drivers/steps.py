"""Carrying out steps on a thread or on a loop, so that code that waits is written once for both.

A step is a time to sleep until (0: until rung), or something to await.
"""

from collections.abc import Awaitable, Callable, Generator
from typing import Any

from paced._drivers.bells import LoopBell, ThreadBell
from paced._drivers.loops import Tasks

Bell = ThreadBell | LoopBell
Steps = Generator[int | Awaitable[Any], None, Any]


def carry_out(steps: Steps, bell: ThreadBell, tasks: Callable[[], Tasks]) -> None:
    try:
        for step in steps:
            if isinstance(step, int):
                bell.wait(step)
            else:
                tasks().wait_for(step)
    finally:
        steps.close()


async def carry_out_async(steps: Steps, bell: LoopBell, exact: bool = False) -> None:
    try:
        for step in steps:
            await (bell.wait(step, exact) if isinstance(step, int) else step)
    finally:
        steps.close()
