"""The iterator that `scan`, `query` and `get_items` return."""

from collections import deque
from collections.abc import Callable
from typing import Any, Self

from tqdm.auto import tqdm

from paced import Pipeline
from paced.dynamodb._interrupts import Shield
from paced.dynamodb._sending import Errand, Sender

Item = dict[str, Any]


class Read(Errand):
    """An errand that brings items."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.count = 0
        self.error: Exception | None = None  # to raise after its items

    def following(self) -> "Read | None":
        """The read that this one, being done, makes possible."""
        return None


class Reader:
    """A lazy iterator of items, which reads a little ahead of its consumer.

    After an error or Ctrl-C, iterating again goes on where it was. `close()`, or leaving a `with` block,
    ends it for good.
    """

    def __init__(
        self,
        new_read: Callable[[], Read | None],
        sender: Sender,
        *,
        ordered: bool,
        progress: bool,
    ) -> None:
        self._new_read, self._sender = new_read, sender
        self._width, self._ordered, self._progress = sender.budget.slots, ordered, progress
        self._reads: list[Read] = []  # begun, and not yet emptied into `_items`
        self._items: deque[Item] = deque()
        self._error: Exception | None = None
        self._pipeline: Pipeline[Read, Read] | None = None
        self._bar: Any = None
        self._count = 0
        self._closed = False

    @property
    def count(self) -> int:
        """The items found so far. With `Select="COUNT"` they are counted, and none is yielded."""
        return self._count

    @property
    def consumed_rcu(self) -> float:
        return self._sender.budget.consumed

    @property
    def throttles(self) -> int:
        return self._sender.budget.throttles

    @property
    def retries(self) -> int:
        return self._sender.budget.retries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        while not self._items:
            if self._closed:
                raise StopIteration
            try:
                self._advance()
            except BaseException as error:
                self._halt()
                if not (self._closed and isinstance(error, Exception)):  # closed under us, by another thread
                    raise
        return self._items.popleft()

    def close(self) -> None:
        self._closed = True
        self._items.clear()
        self._halt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advance(self) -> None:
        if error := self._error:
            self._error = None
            raise error
        pipeline = self._start() if self._pipeline is None else self._pipeline
        shield = Shield()
        with shield.installed(), shield:
            while len(self._reads) < self._width and (new := self._new_read()):
                self._reads.append(new)
                pipeline.push(new)
        if not self._reads:
            self.close()
            return
        outcome = next(pipeline.outcomes())  # a failure waits its turn, so `push` never meets it
        if outcome.error is not None:
            raise outcome.error
        self._unpack(outcome.item, pipeline)

    def _unpack(self, read: Read, pipeline: "Pipeline[Read, Read]") -> None:
        following = read.following()
        reads = [each for each in (*self._reads, following) if each is not None and each is not read]
        items, count = deque(read.items), self._count + read.count
        # No call lies between these stores, so Ctrl-C can't either.
        self._reads, self._items, self._error, self._count = reads, items, read.error, count
        if following:
            pipeline.push(following)
        if self._bar is not None:
            self._bar.update(read.count)

    def _start(self) -> "Pipeline[Read, Read]":
        pipeline: Pipeline[Read, Read] = self._sender.stage(Pipeline(), ordered=self._ordered)
        self._pipeline = pipeline
        for read in self._reads:
            pipeline.push(read)
        if self._progress:
            self._bar = tqdm(initial=self._count, unit="item")
        return pipeline

    def _halt(self) -> None:
        pipeline, bar = self._pipeline, self._bar
        self._pipeline = self._bar = None
        if pipeline is not None:
            pipeline.close()
        if bar is not None:
            bar.close()
