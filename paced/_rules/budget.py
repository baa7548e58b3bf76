"""The pacing rule: when may a start of a given cost happen?

Two gates must both be open.

- The *schedule* spaces starts evenly. It advances from planned times, so a short oversleep costs no
  throughput; a long gap restarts it, so idleness earns no burst.
- The *log* of actual starts keeps every sliding window within the limit. Neighbouring starts share an
  entry that bears the later time, which errs on the safe side and keeps the log small.
"""

from bisect import bisect_left, bisect_right
from collections.abc import MutableSequence
from math import floor
from typing import TYPE_CHECKING

from paced._rules.quota import Quota

if TYPE_CHECKING:
    from paced._rules.line import Place

CATCH_UP = 10_000_000  # the most lateness that the schedule makes up for
IDLE = 5 * CATCH_UP  # lateness beyond this is idleness, and none of it is made up
NEVER = -(1 << 62)

# An adaptive rate: each throttle cuts its share of the figure, and each quiet beat adds to it.
SHARP_CUT, GENTLE_CUT, CREEP, LEAST_SHARE = 0.5, 0.8, 1.02, 1e-4
BEAT = 1_000_000_000


class Budget:
    """What one rate, or one key of it, has spent. The next start is planned for `anchor + owed * step`."""

    __slots__ = (
        "anchor",
        "costs",
        "cut_at",
        "line",
        "merge_until",
        "owed",
        "paused_until",
        "share",
        "times",
        "used",
    )

    def __init__(self) -> None:
        self.anchor = NEVER
        self.owed = 0.0
        self.paused_until = NEVER
        self.times: MutableSequence[int] = []
        self.costs: MutableSequence[float] = []
        self.used = 0.0  # the sum of `costs`
        self.merge_until = NEVER
        self.share = 1.0  # of the figure, at `cut_at`
        self.cut_at = NEVER
        self.line: list[Place] = []

    def admit(self, quota: Quota, now: int, cost: float, commit: bool = True) -> int:
        """Return 0 if `cost` may start now (and spend it, with `commit`); else the earliest time it may.

        A cost above the limit needs an empty window, and the schedule then pays it off.
        """
        if self.share == 1.0:
            step, burst = quota.step, quota.burst
        else:
            step, burst = self.step(quota, now), 1.0
        planned = self.anchor + floor(self.owed * step)
        late = now - planned
        used = self.used + cost
        if late < 0 or used > quota.room or self.paused_until > now:
            due = planned - floor((burst - cost) * step) if burst > cost else planned
            if used > quota.room:
                due = max(due, self._room_at(quota, now, cost))
                used = self.used + cost
            if due > now or self.paused_until > now:
                return max(due, self.paused_until)
        if commit:
            if late < 0:
                self.anchor, self.owed = now, cost - late / step
            elif self.owed < 0.0 and now - self.anchor <= IDLE:
                self.anchor, self.owed = now, self.owed + cost
            else:
                self.anchor = planned if late <= CATCH_UP else now - CATCH_UP if late <= IDLE else now
                self.owed = cost
            if now < self.merge_until:  # as `_log` would, without the call
                self.times[-1] = now
                self.costs[-1] += cost
                self.used = used
            else:
                self._log(quota, now, cost)
        return 0

    def settle(self, quota: Quota, now: int, started: int, difference: float) -> None:
        """The start at `started` cost `difference` more than was spent on it, or less if negative."""
        if difference > 0:
            if self._planned(quota, now) < now:
                self.anchor, self.owed = now, 0
            self.owed += difference
            self._log(quota, now, difference)
        elif started > now - quota.window and (at := bisect_left(self.times, started)) < len(self.times):
            refund = min(-difference, self.costs[at])
            self.costs[at] -= refund
            self.used -= refund
            if refund:
                self._forgive(self.step(quota, now), now, refund)

    def pause(self, quota: Quota, now: int, until: int) -> None:
        """Nothing starts before `until`, and starts are evenly spaced from then, whatever the burst."""
        if until > self.paused_until:
            owed = max(self._planned(quota, now) - until, 0) / self.step(quota, now)
            self.anchor = self.paused_until = until
            self.owed = max(owed, quota.burst - 1 if self.share == 1 else 0)

    def throttle(self, quota: Quota, now: int, started: int, until: int) -> None:
        """The start at `started` was refused: pause, and slow an adaptive rate.

        Starts from before the last cut say nothing about the pace since, so they cut no further.
        """
        if quota.adaptive and started >= self.cut_at:
            share = quota.step / self.step(quota, now)
            settled = share < 1 and now - self.cut_at > 2 * self._beat(quota)
            self.share = max(share * (GENTLE_CUT if settled else SHARP_CUT), LEAST_SHARE)
            self.cut_at = max(now, until)
        self.pause(quota, now, until)

    def step(self, quota: Quota, now: int) -> float:
        """The spacing for one unit of cost, as slowed by throttles."""
        if self.share == 1:
            return quota.step
        beats = min(max(now - self.cut_at, 0) / self._beat(quota), 1000)
        share: float = self.share * CREEP**beats
        if share >= 1:
            self.share = share = 1.0
        return quota.step / share

    def idle(self, quota: Quota, now: int) -> bool:
        """Whether a new budget would behave the same, so that this one can be forgotten."""
        return (
            (not self.times or self.times[-1] + quota.window <= now)
            and self._planned(quota, now) <= now
            and self.share == 1
            and self.paused_until <= now
            and all(waiter.due + quota.window < now for _, waiter, _ in self.line)
        )

    def _forgive(self, step: float, now: int, refund: float) -> None:
        """Shorten the wait in progress. What is left over shortens the next ones, if they come at once."""
        if self.anchor > now:
            self.owed = max(self.owed - refund, 0.0)
            return
        left = self.owed - (now - self.anchor) / step
        if left < 0:
            left = min(self.owed, 0.0) if now - self.anchor <= IDLE else 0.0
        self.anchor, self.owed = now, left - refund

    def _planned(self, quota: Quota, now: int) -> int:
        return self.anchor + floor(self.owed * self.step(quota, now))

    def _beat(self, quota: Quota) -> float:
        return max(BEAT, 10 * quota.step)

    def _log(self, quota: Quota, now: int, cost: float) -> None:
        if now < self.merge_until:
            self.times[-1] = now
            self.costs[-1] += cost
        else:
            self._expire(quota, now)
            self.times.append(now)
            self.costs.append(cost)
            self.merge_until = now + quota.grain
        self.used += cost

    def _expire(self, quota: Quota, now: int) -> None:
        if self.times and self.times[0] <= now - quota.window:
            gone = bisect_right(self.times, now - quota.window)
            self.used -= sum(self.costs[:gone])
            del self.times[:gone], self.costs[:gone]
            if not self.times:
                self.used, self.merge_until = 0.0, NEVER

    def _room_at(self, quota: Quota, now: int, cost: float) -> int:
        self._expire(quota, now)
        excess = self.used + cost - quota.room
        due = NEVER
        for time, spent in zip(self.times, self.costs, strict=True):
            if excess <= 0:
                break
            if spent:
                excess -= spent
                due = time + quota.window
        return due
