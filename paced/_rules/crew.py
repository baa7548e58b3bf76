"""Who to wake, and when to start another worker. These are only counts: a driver does the waking.

At most one worker is on its way at a time, and calls the next if it leaves work behind. So a run of quick
items wakes few threads, and slow ones still fill every slot. Of the sleeping workers only one, the
*watcher*, has a timer.
"""

from collections.abc import Callable
from typing import Final, Protocol

# What a worker is told when it gets no entry. Above 0, it is the time to watch for.
IDLE: Final = 0
HIRE: Final = -1  # start another worker, then come back
ASK: Final = -2  # ask the pace about `stage.asking`, with no lock held
QUIT: Final = -3


class Driver(Protocol):
    def hire(self) -> None: ...
    def ring_idle(self) -> None: ...
    def ring_watcher(self) -> None: ...


class Sleepers:
    """Consumers, readers or pushers that wait for a stage. `open` says that there is one to call."""

    __slots__ = ("_rings", "open")

    def __init__(self) -> None:
        self.open = False
        self._rings: dict[object, Callable[[], None]] = {}

    def add(self, who: object, ring: Callable[[], None]) -> None:
        self._rings[who] = ring
        self.open = True

    def discard(self, who: object) -> None:
        self._rings.pop(who, None)
        self.open = bool(self._rings)

    def call(self) -> None:
        for ring in self._rings.values():
            ring()
        self._rings.clear()
        self.open = False

    def ring_all(self) -> None:
        """Needs no lock, provided that sleepers look for the news after `add`."""
        for ring in self._rings.copy().values():
            ring()


class Crew:
    """`open` says that `call` would get a waiting item started; `short`, that it would have to hire."""

    __slots__ = (
        "coming",
        "driver",
        "gated",
        "idle",
        "open",
        "rung",
        "short",
        "size",
        "watch_until",
        "workers",
    )

    driver: Driver

    def __init__(self) -> None:
        self.disband()

    def muster(self, driver: Driver, size: int, busy: int = 0) -> None:
        self.disband()
        self.driver, self.size, self.workers = driver, size, busy
        self._review()

    def disband(self) -> None:
        self.size = self.workers = self.idle = self.coming = self.watch_until = 0
        self.open = self.short = False
        self.rung = False  # the watcher is on its way
        self.gated = False  # the watcher waits for something that holds up every item

    def call(self) -> None:
        self.open = self.short = False
        if self.idle:
            self.idle -= 1
            self.coming += 1
            self.driver.ring_idle()
        elif self.watch_until:
            self.rung = True
            self.driver.ring_watcher()
        else:
            self.workers += 1
            self.coming += 1
            self.driver.hire()

    def hire_first(self) -> int:
        """Starting a thread takes a while, so it is done before a start is spent, not after."""
        self.open = self.short = False
        self.workers += 1
        self.coming += 2
        return HIRE

    def rest(self, due: int = 0, gated: bool = False) -> int:
        """A worker has nothing to start before `due`, if ever."""
        verdict = IDLE
        if due and not self.watch_until:
            verdict = self.watch_until = due
        else:
            self.idle += 1
            if 0 < due < self.watch_until and not self.rung:
                self.rung = True
                self.driver.ring_watcher()
        self.gated = gated
        self._review()
        return verdict

    def back(self, verdict: int) -> None:
        if verdict > 0:
            self.watch_until = 0
            self.rung = self.gated = False
        else:
            self.coming -= 1
        self._review()

    def gate(self, gated: bool) -> None:
        self.gated = gated
        self._review()

    def resign(self) -> None:
        self.workers -= 1
        self._review()

    def _review(self) -> None:
        sleeping = self.idle or self.watch_until
        quiet = not (self.coming or self.rung or self.gated)
        self.short = quiet and not sleeping and self.workers < self.size
        self.open = self.short or (quiet and sleeping > 0)
