"""How code inside work finds the stream and the start that it belongs to."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from paced import _checks
from paced._rates.pace import Claim, Receipt, started
from paced._stores.store import Account


class Tags:
    """A Counter that any thread may add to."""

    def __init__(self, counts: Counter[Any] | None = None) -> None:
        self.counts: Counter[Any] = Counter(counts)
        self._lock = threading.RLock()

    def count(self, tag: Hashable, n: int = 1) -> None:
        with self._lock:
            self.counts[tag] += n


class Start:
    """A start outside any stream. A stream's entries have the same two attributes."""

    def __init__(self, claim: Claim, receipt: Receipt) -> None:
        self.claim, self.receipt = claim, receipt


class Scope:
    """One for each worker, whose `start` changes with each item."""

    __slots__ = ("outer", "start", "tags")

    def __init__(
        self,
        tags: Tags | None,
    ) -> None:
        self.tags = tags
        self.start: Any = None
        self.outer: Scope | None = scope.get()


scope: ContextVar[Scope | None] = ContextVar("paced", default=None)


class Inside(Scope):
    """A scope for a `with` block, within whatever scope there is."""

    __slots__ = ("_token",)

    def __init__(self, tags: Tags | None = None, start: Start | None = None) -> None:
        self.outer = outer = scope.get()
        self.tags = tags or (outer.tags if outer else None)
        self.start = start

    def __enter__(self) -> None:
        self._token = scope.set(self)

    def __exit__(self, *_: object) -> None:
        scope.reset(self._token)


def count_tag(tag: Hashable, n: int = 1) -> None:
    """Add `n` to `tag` in the `tag_counts` of the stream whose work is running."""
    current = scope.get()
    if current is None or current.tags is None:
        raise RuntimeError(
            f"count_tag({tag!r}) was called outside a stream's work; use stream.count_tag(), "
            "or put the call inside `with paced.counting() as tags:`"
        )
    current.tags.count(tag, n)


@contextmanager
def counting() -> Iterator[Counter[Any]]:
    """Collect the tags of code that runs outside a stream, such as work called from a test.

    >>> with counting() as tags:
    ...     count_tag("saved")
    >>> tags
    Counter({'saved': 1})
    """
    tags = Tags()
    with Inside(tags):
        yield tags.counts


def settle(account: Account, actual: float) -> None:
    actual = _checks.number("actual", actual, zero=True)
    current = scope.get()
    while current is not None:
        start = current.start
        claim: Claim = getattr(start, "claim", ())
        if any(charge[0] is account for charge in claim):
            for each, key, cost in claim:
                if each is account and actual != cost:
                    account.store.settle(account, key, started(account, start.receipt), actual - cost)
            start.claim = tuple((each, key, actual if each is account else cost) for each, key, cost in claim)
            return
        current = current.outer
    raise RuntimeError(
        "settle() found no start charged to that rate; call it inside work that the rate paces, "
        "or inside a function that the rate decorates"
    )
