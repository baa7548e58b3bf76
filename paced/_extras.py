"""The error for an optional dependency that isn't installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap an extra's imports, so that a missing one gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is not installed; it comes with paced\'s "{extra}" extra. '
            f'In a clone of paced, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
