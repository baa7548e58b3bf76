"""How many steps a worker runs at once."""

import threading
from collections import deque
from collections.abc import Callable


class Slots:
    """A first-come, first-served semaphore that can say whether it has room."""

    def __init__(self, count: int) -> None:
        self.count = self._free = count
        self._line: deque[threading.Event] = deque()
        self._lock = threading.Lock()
        self._urgent: set[threading.Event] = set()

    @property
    def has_room(self) -> bool:
        return self._free > 0

    @property
    def has_line(self) -> bool:
        return bool(self._line)

    @property
    def urgently_wanted(self) -> bool:
        return bool(self._urgent)

    def take(self, give_up: Callable[[], bool], ask_every: float, urgent: bool) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._line.append(granted := threading.Event())
            if urgent:
                self._urgent.add(granted)
        while not granted.wait(ask_every):
            if give_up():
                with self._lock:
                    if not granted.is_set():
                        self._line.remove(granted)
                        self._urgent.discard(granted)
                        return False
        return True

    def release(self) -> None:
        with self._lock:
            if self._line:
                self._urgent.discard(granted := self._line.popleft())
                granted.set()
            else:
                self._free += 1
