"""The bounded buffer between the polling thread and the reader."""

import threading
from collections import deque
from collections.abc import Collection

from paced.kafka._claim import Claim
from paced.kafka._message import Fetched

MOST_MESSAGES = 2000
MOST_BYTES = 16 * 2**20


class Inbox:
    """Messages fetched and not yet read. A reader takes one with `messages.popleft()`, with no lock."""

    def __init__(self) -> None:
        self.messages: deque[Fetched] = deque()
        self.capacity = 16  # until the size of the messages is known
        self.changed = threading.Condition()
        self.ended = False  # nothing more will be added
        self.error: BaseException | None = None

    def room(self) -> int:
        return self.capacity - len(self.messages)

    def add(self, messages: list[Fetched], mean_size: int) -> None:
        self.capacity = max(2, min(MOST_MESSAGES, MOST_BYTES // (mean_size + 1)))
        with self.changed:
            self.messages.extend(messages)
            self.changed.notify_all()

    def withdraw(self, claims: Collection[Claim]) -> int:
        """Take back the unread messages of these claims, and count them. They stay unacknowledged."""
        kept, withdrawn = [], 0
        with self.changed:
            while True:
                try:  # from the newest, so that a reader who is taking the oldest skips none
                    message = self.messages.pop()
                except IndexError:
                    break
                if message.claim in claims:
                    withdrawn += 1
                else:
                    kept.append(message)
            self.messages.extend(reversed(kept))
        return withdrawn

    def end(self, error: BaseException | None = None) -> None:
        with self.changed:
            self.ended = True
            self.error = self.error or error
            self.changed.notify_all()
