"""Waiting for a start outside any stream."""

from __future__ import annotations

from paced import _clock
from paced._drivers.bells import LoopBell, ThreadBell
from paced._lazy import asyncio
from paced._rates.pace import Claim, Pace, Receipt
from paced._rules.line import Waiter


def wait(pace: Pace, claim: Claim, timeout: float | None) -> Receipt:
    bell = ThreadBell()
    waiter, deadline = Waiter(bell.ring), _deadline(timeout)
    try:
        while due := pace.attempt(claim, waiter):
            bell.wait(_wake_at(due, deadline, timeout))
            pace.check(claim)
    finally:
        pace.leave(waiter)
    return pace.receipt(waiter)


async def await_start(pace: Pace, claim: Claim, timeout: float | None) -> Receipt:
    bell = LoopBell(asyncio.get_running_loop())
    waiter, deadline = Waiter(bell.ring_soon), _deadline(timeout)
    try:
        while due := await attempt_off_loop(pace, claim, waiter):
            await bell.wait(_wake_at(due, deadline, timeout))
            pace.check(claim)
    finally:
        pace.leave(waiter)
    return pace.receipt(waiter)


async def attempt_off_loop(pace: Pace, claim: Claim, waiter: Waiter) -> int:
    """One attempt that doesn't block the loop. If it is cancelled, whatever it won is given back."""
    if not pace.remote:
        return pace.attempt(claim, waiter)

    def undo(answer: asyncio.Future[int]) -> None:
        if not answer.cancelled() and answer.exception() is None:
            if answer.result():
                pace.leave(waiter)
            else:
                pace.refund(claim, pace.receipt(waiter))

    answer = asyncio.get_running_loop().run_in_executor(None, pace.attempt, claim, waiter)
    try:
        return await asyncio.shield(answer)
    except asyncio.CancelledError:
        answer.add_done_callback(undo)
        raise


def _deadline(timeout: float | None) -> int | None:
    return None if timeout is None else _clock.now() + int(timeout * _clock.SECOND)


def _wake_at(due: int, deadline: int | None, timeout: float | None) -> int:
    if deadline is None:
        return due
    if _clock.now() >= deadline:
        raise TimeoutError(f"the rate allowed no start within timeout={timeout:g} s")
    return min(due, deadline)
