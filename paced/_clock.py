"""The one clock that pacing uses, in integer nanoseconds."""

import time
from collections.abc import Callable
from functools import partial

SECOND = 1_000_000_000
MILLISECOND = 1_000_000

# Waits are real, so the clock must be too. freezegun leaves clock_gettime_ns alone, and can't see
# inside a partial.
now: Callable[[], int]
if hasattr(time, "clock_gettime_ns"):
    now = partial(time.clock_gettime_ns, time.CLOCK_MONOTONIC)
else:
    now = partial(time.perf_counter_ns)


def seconds_until(due: int) -> float:
    """How long to sleep for `due`: a day at most, which every platform's timers accept."""
    return min(max(due - now(), 0) / SECOND, 86_400.0)
