"""Which waiting entry goes next, when entries can't simply go in turn.

An entry passes three points, and holds no slot at any of them:

1. its serial key, which it keeps until it has finished for good;
2. its lane of rate keys, where only the leader asks the rate;
3. a wait for a time: a backoff, or its key's budget.

Of the entries past all three, the oldest goes first.
"""

from collections import deque
from collections.abc import Callable, Hashable
from heapq import heapify, heappop, heappush
from itertools import count

from paced._rules.ledger import Entry


class Lanes:
    def __init__(self, serial: bool, keyed: bool) -> None:
        self._serial, self._keyed = serial, keyed
        self.count = 0  # entries here, at any point
        self.ready: list[tuple[int, Entry]] = []
        self.later: list[tuple[int, int, Entry]] = []  # stale where the entry's `due` differs
        self.poked: deque[Entry] = deque()  # may be ready early; any thread appends
        self._behind_serial: dict[Hashable, deque[Entry] | None] = {}
        self._behind_leader: dict[Hashable, deque[Entry] | None] = {}
        self._turns = count()

    def add(self, entry: Entry) -> None:
        self.count += 1
        entry.turn = next(self._turns)
        if self._serial and _queued(self._behind_serial, entry.serial_key, entry):
            return
        self._enter_lane(entry)

    def take_key(self, entry: Entry, key_of: Callable[[Entry], Hashable]) -> bool:
        """Give the entry its serial key, if that is free. If not, or on a fault, it goes the long way."""
        try:
            if (key := key_of(entry)) in self._behind_serial:
                return False
        except Exception:
            return False
        entry.serial_key = key
        self._behind_serial[key] = None
        return True

    def retry(self, entry: Entry, due: int) -> None:
        self.count += 1
        self.defer(entry, due)

    def defer(self, entry: Entry, due: int) -> None:
        """The entry, which is not in `ready`, waits until `due`."""
        entry.due = due
        heappush(self.later, (due, next(self._turns), entry))
        if len(self.later) > 2 * self.count + 16:
            self.later = list({item[2]: item for item in self.later if item[0] == item[2].due}.values())
            heapify(self.later)

    def wake(self, now: int) -> None:
        while self.poked:
            if (entry := self.poked.popleft()).due:
                self.put_back(entry)
        while self.later and (self.later[0][0] <= now or self.later[0][0] != self.later[0][2].due):
            due, _, entry = heappop(self.later)
            if due == entry.due:
                self.put_back(entry)

    def pop(self) -> Entry:
        return heappop(self.ready)[1]

    def put_back(self, entry: Entry) -> None:
        entry.due = 0
        heappush(self.ready, (entry.turn, entry))

    def started(self, entry: Entry) -> None:
        """The entry, already popped, is running."""
        self.count -= 1
        if entry.leads_lane:
            entry.leads_lane = False
            if follower := _next_behind(self._behind_leader, entry.lane):
                follower.leads_lane = True
                self.put_back(follower)

    def finished(self, entry: Entry) -> None:
        if follower := _next_behind(self._behind_serial, entry.serial_key):
            self._enter_lane(follower)

    def _enter_lane(self, entry: Entry) -> None:
        if self._keyed:
            if _queued(self._behind_leader, entry.lane, entry):
                return
            entry.leads_lane = True
        heappush(self.ready, (entry.turn, entry))


def _queued(behind: dict[Hashable, deque[Entry] | None], key: Hashable, entry: Entry) -> bool:
    """Queue the entry if its key is taken; otherwise take the key."""
    if key not in behind:
        behind[key] = None
        return False
    if (queue := behind[key]) is None:
        queue = behind[key] = deque()
    queue.append(entry)
    return True


def _next_behind(behind: dict[Hashable, deque[Entry] | None], key: Hashable) -> Entry | None:
    if queue := behind[key]:
        return queue.popleft()
    del behind[key]
    return None
