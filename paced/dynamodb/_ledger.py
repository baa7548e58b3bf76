"""The account of a write: every item taken from the source is open until it is written or has failed."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from paced.dynamodb._interrupts import Shield
from paced.dynamodb._reader import Reader
from paced.dynamodb._report import EXHAUSTED, Failure, Report
from paced.dynamodb._schema import Entry


class Write(NamedTuple):
    position: int  # in the source
    entry: Entry
    tag: Hashable


class Ledger:
    def __init__(self, source: Iterator[Any]) -> None:
        self.shield = Shield()
        self.failures: list[Failure] = []
        self.bar: Any = None
        self._source = source
        self._report = Report(_unread=source)
        self._open: dict[int, Any] = {}
        self._lock = threading.RLock()

    def take(self) -> tuple[int, Any] | None:
        """The next item and its index, or None at the end."""
        report = self._report
        with self.shield:
            try:
                item = next(self._source)
                with self._lock:
                    self._open[report.taken] = item
                    report.taken += 1
            except StopIteration:
                report._unread = EXHAUSTED
                return None
            except (KeyboardInterrupt, SystemExit):
                if not isinstance(self._source, Reader):  # which goes on where it was
                    report._unread = None
                raise
        return report.taken - 1, item

    def written(self, writes: list[Write], superseded: int) -> None:
        with self._lock:
            self._report.written += len(writes)
            self._report.superseded += superseded
            self._report.tag_counts.update(write.tag for write in writes if write.tag is not None)
            self._close([write.position for write in writes])

    def failed(self, index: int, error: Exception) -> None:
        with self._lock:
            self.failures.append(Failure(index, self._open[index], error.with_traceback(None)))
            self._report.failed += 1
            self._close([index])

    def report(self, tags: Counter[Any], **figures: Any) -> Report:
        """A snapshot: after a second Ctrl-C, requests can still be running."""
        with self._lock:
            tag_counts = self._report.tag_counts.copy()
            tag_counts.update(tags)
            return replace(
                self._report,
                tag_counts=tag_counts,
                failures=sorted(self.failures, key=lambda failure: failure.index),
                unwritten=list(self._open.values()),
                **figures,
            )

    def _close(self, indexes: list[int]) -> None:
        for index in indexes:
            del self._open[index]
        if self.bar is not None:
            self.bar.update(len(indexes))
