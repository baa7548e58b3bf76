"""A bounded record of attempts and pauses. The oldest are dropped first."""

from collections import deque
from typing import Literal

Ending = Literal["finished", "retried", "failed"]


class Trace:
    def __init__(self, most: int) -> None:
        self.most = most
        self.attempts: deque[tuple[int, int, int, int, int, Ending]] = deque(maxlen=most)
        """(stage, slot, item's index, began, ended, how)"""
        self.pauses: deque[tuple[int, int, int]] = deque(maxlen=most)
        """(stage, from, until)"""
