"""A rate's figures, in the form that a budget computes with."""

import math

LOG_ENTRIES = 1024  # about the most that a budget's log holds, whatever the window


class Quota:
    """`limit` units of cost per `period` nanoseconds. Never changed once made.

    A fractional limit becomes a whole one over a proportional window, so that 2.5 a second is one start
    every 0.4 s. The margin lengthens the window.
    """

    __slots__ = ("adaptive", "burst", "grain", "limit", "margin", "period", "room", "step", "whole", "window")

    def __init__(
        self, limit: float, period: int, burst: float = 1, margin: float = 0.01, adaptive: bool = False
    ) -> None:
        self.limit, self.period, self.burst = limit, period, float(burst)
        self.margin, self.adaptive = margin, adaptive
        self.whole = max(math.floor(limit), 1)
        self.room = self.whole * (1 + 1e-12)  # sums of fractional costs aren't exact
        self.window = math.ceil(period * (self.whole / limit) * (1 + margin))
        self.step = self.window / self.whole  # the spacing for one unit of cost
        self.grain = self.window // LOG_ENTRIES  # starts this close share a log entry
