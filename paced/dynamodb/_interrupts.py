"""Ctrl-C that waits for the source to hand over its item.

An exception that passes through a generator ends it, and the rest of its items could not be resumed with.
"""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 1.0  # seconds; a source that blocks for longer is interrupted after all


class Shield:
    """While it is `installed`, a first Ctrl-C inside `with shield:` is raised at the end of the block."""

    def __init__(self) -> None:
        self._inside = False
        self._timer: threading.Timer | None = None
        self._held = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        try:
            if ours:
                signal.signal(signal.SIGINT, self._on_interrupt)
            yield
        finally:
            if ours and signal.getsignal(signal.SIGINT) == self._on_interrupt:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def __enter__(self) -> None:
        self._inside = True

    def __exit__(self, *_: object) -> None:
        self._inside = False
        if self._timer:
            self._timer.cancel()
        if self._held:
            self._held = False
            raise KeyboardInterrupt

    def _on_interrupt(self, *_: object) -> None:
        if not self._inside or self._timer:
            self._held = False
            raise KeyboardInterrupt
        self._held = True
        self._timer = threading.Timer(PATIENCE, _interrupt_main_thread)
        self._timer.start()


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # only a real signal ends a blocking call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
