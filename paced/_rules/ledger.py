"""Every pulled item ends as exactly one of: yielded, skipped, taken over by its source, or a leftover.

An `Entry` carries an item through the stages, and is at all times in one stage's keeping, or the
consumer's. It moves by being added to its new place first and removed from the old one second, so an
interrupt can make it appear twice but never lose it.

Fan-out children and batches are entries too, and point to the entries that they came from. A source item
is done when it and all that came of it are *retired*; only then is it acknowledged.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from enum import Enum
from typing import Any, Final


class Skip(Enum):
    SKIP = "SKIP"

    def __repr__(self) -> str:
        return "paced.SKIP"


SKIP: Final = Skip.SKIP

# An entry's state. Those before DROPPED are passed on by a stage; those after it hold their place.
READY: Final = 0  # `value` is for whoever takes it next
CARRIED: Final = 1  # from an earlier run; it is READY on reaching stage number `stage`
FAILED: Final = 2  # in stage number `stage`; it skips the later ones
DROPPED: Final = 3  # nothing more comes of it
FATAL: Final = 4  # failed, and stopped its stage
QUEUED: Final = 5
RUNNING: Final = 6


class Entry:
    """Made without `__init__`, for speed, and because an interrupt can't land between plain assignments."""

    index: int  # of the source item
    item: Any  # the source item; for a batch, its first
    value: Any  # the input of the stage that it is in or heading for, or the final result
    state: int

    stage = 0
    error: BaseException | None = None
    attempts = 0  # that have failed

    parents: "tuple[Entry, ...]" = ()
    unretired = 1  # itself and its children
    fault: BaseException | None = None  # of itself or anything that came of it

    # While it is in a stage. Those with no default are set before use, which Python does faster.
    turn: int
    serial_key: Hashable
    lane: Hashable
    claim: Any
    receipt: Any
    slot: int
    leads_lane = False
    due = 0
    waiter: Any = None
    rest: Any = None  # a fan-out's iterator
    emitted = 0
    kept: "list[Entry] | None" = None  # children that wait for earlier items' children


def new_entry(index: int, item: Any, value: Any, parents: tuple[Entry, ...] = ()) -> Entry:
    entry = Entry()
    entry.index, entry.item, entry.value, entry.state = index, item, value, READY
    if parents:
        entry.parents = parents
    return entry


def origins(entry: Entry) -> list[Entry]:
    """The entries of the source items that `entry` came from, each once."""
    return list(dict.fromkeys(_origins(entry))) if entry.parents else [entry]


def _origins(entry: Entry) -> Iterator[Entry]:
    if not entry.parents:
        yield entry
    for parent in dict.fromkeys(entry.parents):
        yield from _origins(parent)


class Ledger:
    """Counts the source items that are done, and lists those that the source has yet to be told about."""

    def __init__(self, acknowledging: bool) -> None:
        self.acknowledging = acknowledging
        self.done = 0
        self.owed: deque[Entry] = deque()

    def retire(self, entry: Entry, fault: BaseException | None = None) -> None:
        if fault is not None and entry.fault is None:
            entry.fault = fault
        entry.unretired -= 1
        if entry.unretired:
            return
        if entry.parents:
            for parent in entry.parents:
                self.retire(parent, entry.fault)
        else:
            self.done += 1
            if self.acknowledging:
                self.owed.append(entry)
