"""What a call to `put_items` or `delete_items` did, and what it left."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple


class Failure(NamedTuple):
    """An item that DynamoDB can't take."""

    index: int  # type: ignore[assignment]  # in the source, from 0
    item: Any
    error: Exception

    def __str__(self) -> str:
        return f"item {self.index}: {self.error}"


@dataclass
class Report:
    """Every item taken from the source is written, failed or unwritten.

    Whatever `put_items` or `delete_items` raises, Ctrl-C included, has the report as its `report` attribute.
    """

    taken: int = 0
    written: int = 0  # put or deleted; includes `superseded`
    superseded: int = 0  # not sent, because a later item with the same key was written in its place
    failed: int = 0
    consumed_wcu: float = 0.0
    throttles: int = 0
    retries: int = 0
    seconds: float = 0.0
    tag_counts: Counter[Any] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list, repr=False)  # those not given to `on_failure`
    unwritten: list[Any] = field(default_factory=list, repr=False)  # in order; includes any in doubt
    _unread: Iterator[Any] | None = field(default=None, repr=False, compare=False)  # None: out of reach

    def remaining(self) -> Iterator[Any]:
        """The items to resume with: the unwritten ones in order, then the unread source."""
        if self._unread is None:
            raise RuntimeError(
                "the rest of the source is out of reach: it was interrupted while it produced an item, "
                "or is in another process; write report.unwritten, "
                f"then the source afresh without its first {self.taken} items"
            )
        return chain(self.unwritten, self._unread)

    def __getstate__(self) -> dict[str, Any]:
        """A worker process can send its report back, though not its source."""
        return {**vars(self), "_unread": EXHAUSTED if self._unread is EXHAUSTED else None}


EXHAUSTED: Iterator[Any] = iter(())


class BadItems(ValueError):
    """Some items can't be written. `report.failures` has each one, with its index and the cause."""

    report: Report
