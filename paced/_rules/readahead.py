"""How far ahead of the consumer the source is read.

The window is twice the slots. It widens toward `buffer` while slots would idle, because results are stuck
behind an unfinished item or the source pauses, and narrows again once the consumer stops having to wait.
Items that flow so fast that the whole buffer lasts only milliseconds get all of it, since handing over small
lots would cost more than their work.
"""

from paced._rules.budget import NEVER

BRISK = 200_000  # the most time per item that counts as fast
PATIENCE = 100_000_000  # how long a wider window outlasts the consumer's last wait


class ReadAhead:
    def __init__(self, slots: int, buffer: int) -> None:
        self._slots, self._buffer = slots, buffer
        self._window = self._least = min(2 * slots, buffer)
        self._reserve = slots  # unstarted items to keep in hand
        self._waited_at = NEVER
        self._proof = max(256, 4 * slots)  # fast items in a row, before the flow counts as fast
        self._credit = self._count = self._counted_at = 0
        self.fast = False

    def observe(self, now: int, count: int) -> None:
        """`count` items have flowed so far."""
        credit = self._credit + count - self._count - (now - self._counted_at) // BRISK
        self._credit = min(max(credit, 0), 2 * self._proof)
        self._count, self._counted_at = count, now - (now - self._counted_at) % BRISK
        self.fast = self._credit >= self._proof

    def room(self, now: int, held: int, unstarted: int, starving: bool) -> int:
        """How many items to read. `starving`: no result is ready, and a slot has nothing to start."""
        if self.fast:
            return self._buffer - held
        if starving and held >= self._window:
            self._window, self._waited_at = min(held + self._slots, self._buffer), now
        elif self._window > self._least and now - self._waited_at > PATIENCE:
            self._window, self._reserve = self._least, self._slots
        return min(self._window - held, self._reserve - unstarted)

    def ran_dry(self, now: int) -> None:
        """The items in hand ran out during a slow read, as when a paginated source fetches a page."""
        self._reserve = min(4 * self._reserve, self._buffer)
        self._window = max(self._window, min(self._reserve + self._slots, self._buffer))
        self._waited_at = now

    def low_water(self) -> int:
        """How few unstarted items call for more. A fast flow needs notice, or its workers would run dry."""
        return min(2 * self._slots, self._buffer // 4) if self.fast else 0

    def waited(self, now: int) -> None:
        self._waited_at = now
