"""The source, and reading it. It outlives a run, so that a resumed run reads on from the same place."""

import inspect
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sized
from itertools import count, repeat
from typing import Any

from paced import _checks, _clock
from paced._drivers import FREE_THREADED
from paced._rules.ledger import READY, Entry, new_entry
from paced._rules.meter import Meter
from paced._rules.stage import Stage

SLOW_READ = _clock.MILLISECOND
PAUSE = 10 * _clock.MILLISECOND
TRUSTED, STRIDE = 256, 16  # after this many quick reads in a row, time them this many at once


class Pushed:
    """Stands for the source of a pipeline that is fed by `push`."""


class Source:
    def __init__(self, iterable: Any) -> None:
        self.iterable = iterable
        self.pushed = isinstance(iterable, Pushed)
        self.can_async = hasattr(type(iterable), "__aiter__")
        self.can_sync = hasattr(type(iterable), "__iter__") or (
            hasattr(type(iterable), "__getitem__") and not self.can_async
        )
        self.is_async = self.can_async and not self.can_sync
        self.in_memory = isinstance(iterable, list | tuple | range | set | dict | str)  # never slow to read
        self.ack = _method(iterable, "ack")
        self.fail = _method(iterable, "fail") if self.ack else None
        self.acks_async = self.ack is not None and _checks.is_async(self.ack)
        self.inbox: deque[Entry] = deque()  # the first stage's
        self.pulled = 0
        self.ended = False
        self.cut = False  # it can never be read to its true end
        self.told = False  # ...and the consumer has had the source's own error
        self.handed_over = False  # `remaining()` has read from it
        self.error: BaseException | None = None  # to be raised once all that was pulled has been yielded
        self.reading = threading.Lock()  # held by a prefetch thread, which may outlast its run
        self.quick_reads = 0  # in a row
        self.ran_dry = False  # the inbox emptied while the source paused
        self.last_read = 0  # how long it took
        self.meter = Meter("idle", "reading")
        self.iterator: Any = None
        self._numbered: Iterator[tuple[Any, int]] | None = None

    def choose_async(self, wanted: bool) -> None:
        """A source that can be read either way is read the consumer's way."""
        if self.iterator is None and self.can_async and self.can_sync:
            self.is_async = wanted

    def read(self, most: int, lock: Any, stage: Stage, ready: Sized) -> None:
        """Read up to `most` items; stop early if the source is slow, or `ready` has something."""
        last = self.pulled + most
        self.meter.switch("reading", now := _clock.now())
        try:
            while True:
                first, before = self.pulled, now
                stride = most if self.in_memory else STRIDE if self.quick_reads > TRUSTED else 1
                before += self._read_to(min(first + stride, last), lock, stage, ready)
                now = _clock.now()
                self.last_read = 0 if self.in_memory else now - before
                if self.last_read > SLOW_READ:
                    self.quick_reads = 0
                    self.ran_dry = (
                        first > 0 and self.last_read > PAUSE and len(self.inbox) <= self.pulled - first
                    )
                    break
                self.quick_reads += self.pulled - first
                if self.pulled == last or self.ended or ready or stage.halted:
                    break
        except KeyboardInterrupt:
            self.note_if_cut("Ctrl-C")
            raise
        except BaseException as error:
            self.error, self.ended = error, True
        self.meter.switch("idle", now)

    def _read_to(self, last: int, lock: Any, stage: Stage, ready: Sized) -> int:
        """Return the time spent on waking workers, which is not the source's.

        Nothing between an item leaving the iterator and entering the inbox lets Python run a signal handler.
        With a GIL, `crew.open` can be read unlocked: a worker looks at the inbox again after setting it.
        """
        append, crew, waking = self.inbox.append, stage.crew, 0
        entry = Entry()
        for item, number in self._numbered or self._open():
            entry.index = number
            entry.item = entry.value = item
            entry.state = READY
            self.pulled = number = number + 1
            append(entry)
            if crew.open or FREE_THREADED:
                waking -= _clock.now()
                with lock:
                    if crew.open:
                        crew.call()
                waking += _clock.now()
            if number == last or ready or stage.halted:
                return waking
            entry = Entry()
        self.ended = True
        return waking

    def aiterator(self) -> AsyncIterator[Any]:
        if self.iterator is None:
            self.iterator = aiter(self.iterable)
        return self.iterator  # type: ignore[no-any-return]

    def put(self, item: Any) -> None:
        entry = new_entry(self.pulled, item, item)
        self.pulled += 1
        self.inbox.append(entry)

    def reported(self) -> None:
        """The consumer has been given `error`. A resumed run reads on, if the source can."""
        if not self.cut:
            error, self.error, self.ended = self.error, None, False
            self.note_if_cut(f"its {type(error).__name__}")
            self.told = self.cut

    def note_if_cut(self, cause: str) -> None:
        """A generator that is interrupted in mid-read is finished, and would later pass for exhausted."""
        iterator = self.iterator
        if (inspect.isgenerator(iterator) and iterator.gi_frame is None) or (
            inspect.isasyncgen(iterator) and iterator.ag_frame is None
        ):
            self.ended = self.cut = True
            self.error = RuntimeError(
                f"the source is a generator that {cause} ended in mid-read, after {self.pulled} items; "
                "make a new source for the items after those"
            )

    def unread(self) -> Iterator[Any]:
        if not (self.ended or self.pushed):
            for item, _ in self._numbered or self._open():
                self.handed_over = True
                yield item
        if self.error and not self.told:
            raise self.error

    async def unread_async(self) -> AsyncIterator[Any]:
        iterator, over = self.aiterator(), object()
        while not self.ended and (item := await anext(iterator, over)) is not over:
            self.handed_over = True
            yield item
        if self.error and not self.told:
            raise self.error

    def _open(self) -> Iterator[tuple[Any, int]]:
        iterator = self.iterator = iter(self.iterable)
        items = iterator if hasattr(iterator, "__iter__") else map(next, repeat(iterator))
        self._numbered = zip(items, count())
        return self._numbered


def declared(source: Any, name: str) -> Any:
    """Not through `__getattr__`: a table with a column called "ack" is no acknowledging source."""
    if hasattr(type(source), name) or name in getattr(source, "__dict__", ()):
        return getattr(source, name, None)
    return None


def _method(source: Any, name: str) -> Any:
    method = declared(source, name)
    return method if callable(method) else None
