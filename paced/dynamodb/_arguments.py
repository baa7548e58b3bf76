"""Checks of the arguments that writes and reads have in common."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

CONCURRENCY = 8  # within botocore's default pool of 10 connections
MOST_CONCURRENCY = 1000


def count_from(name: str, value: Any, most: int) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and 1 <= value <= most:
        return int(value)
    raise (ValueError if is_whole else TypeError)(f"{name}={value!r}: use a whole number from 1 to {most:,}")


def iterator_of(name: str, source: Iterable[Any]) -> Iterator[Any]:
    if isinstance(source, Mapping | str | bytes) or not (
        isinstance(source, Iterable) or hasattr(source, "__getitem__")
    ):
        raise TypeError(f"{name}={source!r:.80}: use a list or other (not async) iterable of dicts")
    return iter(source)
