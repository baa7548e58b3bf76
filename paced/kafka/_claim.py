"""Which offset of a partition is safe to commit."""

import math


class Claim:
    """One unbroken run of reading a partition: from its assignment, or a seek, to the next.

    Every offset that was fetched is in `open` until it is acknowledged, so everything below the
    lowest open offset is done. Any thread may discard from `open`; the rest is the polling thread's.
    A message keeps its own claim, so a late acknowledgement never touches a newer one.
    """

    __slots__ = ("at_end", "end", "next", "open", "partition", "paused", "revoked", "stored", "topic")

    def __init__(self, topic: str, partition: int, end: float = math.inf) -> None:
        self.topic = topic
        self.partition = partition
        self.end = end  # the first offset not to read
        self.open: set[int] = set()
        self.next: int | None = None  # the offset after the last one fetched
        self.stored: int | None = None  # the offset last handed to librdkafka to commit
        self.at_end = self.paused = self.revoked = False

    def admit(self, offsets: list[int]) -> list[int]:
        """Open the fetched offsets that come before the end, and return them."""
        if offsets[-1] + 1 >= self.end:
            offsets = [offset for offset in offsets if offset < self.end]
            self.at_end = True
        if offsets:
            self.open.update(offsets)
            self.next = offsets[-1] + 1
        return offsets

    def safe_offset(self) -> int | None:
        """Where the group should go on from; None until something has been fetched."""
        return min(self.open.copy(), default=self.next)
