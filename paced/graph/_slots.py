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

    @property
    def has_room(self) -> bool:
        return self._free > 0

    def take(self, give_up: Callable[[], bool], ask_every: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._line.append(granted := threading.Event())
        while not granted.wait(ask_every):
            if give_up():
                with self._lock:
                    if not granted.is_set():
                        self._line.remove(granted)
                        return False
        return True

    def release(self) -> None:
        with self._lock:
            if self._line:
                self._line.popleft().set()
            else:
                self._free += 1
