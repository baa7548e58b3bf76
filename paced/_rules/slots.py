"""Padding and stagger: a slot's starts are `work` apart, and with stagger any two are `work / count` apart.

Both are measured between actual starts, so no stall can bring slots into step.
"""

from heapq import heappop, heappush

from paced._rules.budget import NEVER


class Slots:
    def __init__(self, count: int, work: int, stagger: bool) -> None:
        self._count, self._work = count, work
        self._gap = -(-work // count) if stagger else 0
        self.began: list[int] = []  # each slot's last start
        self._free: list[tuple[int, int]] = []  # (when its padding ends, slot)
        self._next = NEVER

    def ready_at(self) -> int:
        """When the next start may be. The caller knows that not every slot is running."""
        return self._next if len(self.began) < self._count else max(self._next, self._free[0][0])

    def occupy(self, now: int) -> int:
        self._next = now + self._gap
        if self._free and self._free[0][0] <= now:
            slot = heappop(self._free)[1]
            self.began[slot] = now
            return slot
        self.began.append(now)
        return len(self.began) - 1

    def vacate(self, slot: int) -> None:
        heappush(self._free, (self.began[slot] + self._work, slot))

    def take_over(self, old: "Slots") -> None:
        """Keep to the padding and the stagger of an earlier run."""
        self.began, self._next = old.began.copy(), old._next
        for slot in range(len(self.began)):
            self.vacate(slot)
