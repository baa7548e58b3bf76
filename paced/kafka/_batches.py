"""A consumer's messages in lists, each from one partition."""

import time
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Self

from paced import _checks
from paced.kafka._dead_letters import DeadLetters
from paced.kafka._message import Message


class Batch(list[Message]):
    """Messages of one partition, in order."""

    def __init__(self, topic: str, partition: int) -> None:
        self.topic = topic
        self.partition = partition

    def ack(self) -> None:
        """Acknowledge every message in the list."""
        for message in self:
            message.ack()


class Batches:
    """An acknowledging source of batches. A stream handles those of one partition in order."""

    prefetch = True
    serial_by: Callable[[Batch], Hashable] = attrgetter("topic", "partition")

    def __init__(
        self,
        read: Callable[[float | None], Message | None],
        ack: Callable[[Message], None],
        meet_stream: Callable[[], DeadLetters | None],
        size: int,
        within_ms: float,
    ) -> None:
        self._read = read
        self._ack = ack
        self._size = _checks.whole("size", size)
        self._within = _checks.number("within_ms", within_ms, zero=True) / 1000
        self._meet_stream = meet_stream
        self._open: dict[tuple[str, int], tuple[Batch, float]] = {}  # with when it is due, oldest first

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        while True:
            oldest = next(iter(self._open), None)
            wait = None if oldest is None else self._open[oldest][1] - time.monotonic()
            # An overdue batch still takes the messages that are at hand for it.
            try:
                message = self._read(wait and max(wait, 0))
            except StopIteration:
                if oldest is None:
                    raise
                message = None
            if message is not None:
                place = message.topic, message.partition
                if place not in self._open:
                    self._open[place] = Batch(*place), time.monotonic() + self._within
                batch = self._open[place][0]
                batch.append(message)
                if len(batch) >= self._size:
                    return self._open.pop(place)[0]
                if wait is None or wait > 0 or place == oldest:
                    continue
            assert oldest
            return self._open.pop(oldest)[0]

    def ack(self, batch: Batch) -> None:
        for message in batch:
            self._ack(message)

    @property
    def fail(self) -> Callable[[Batch, BaseException], None] | None:
        """`fail(batch, error)` sends it all to the dead-letter topic. None without one."""
        return self._fail if self._meet_stream() else None

    def _fail(self, batch: Batch, error: BaseException) -> None:
        dead_letters = self._meet_stream()
        assert dead_letters
        dead_letters.take(batch, error)
        self.ack(batch)
