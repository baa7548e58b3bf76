"""The progress bar. It counts source items that are done."""

from collections.abc import Sized
from typing import Any


class Progress:
    def __init__(self, source: object) -> None:
        self._source = source
        self._bar: Any = None
        self._shown = 0

    def show(self, done: int) -> None:
        if self._bar is None:
            from tqdm.auto import tqdm

            class Bar(tqdm):  # type: ignore[type-arg]
                monitor_interval = 0  # tqdm's monitor thread would outlive the stream

            total = len(self._source) if isinstance(self._source, Sized) else None
            self._bar = Bar(total=total, initial=done, miniters=1, unit="item")
        elif done != self._shown:
            self._bar.update(done - self._shown)
        self._shown = done

    def close(self, done: int) -> None:
        if self._bar is not None:
            self.show(done)
            self._bar.close()
