"""Checked by mypy, in a test: what a user's type checker infers."""

from collections.abc import AsyncIterator
from typing import assert_type

from paced import SKIP, Outcome, PacedWorkStream, Pipeline, Rate, Skip


def length(text: str) -> int:
    return len(text)


async def fetch(url: str) -> bytes:
    return url.encode()


def maybe(n: int) -> float | Skip:
    return 1 / n if n else SKIP


async def lines(page: bytes) -> AsyncIterator[str]:
    yield page.decode()


assert_type(PacedWorkStream(["a"], length, rate="5/s"), PacedWorkStream[str, int])
assert_type(next(PacedWorkStream(["a"], fetch)), bytes)
assert_type(next(PacedWorkStream([1], maybe).outcomes()), Outcome[int, float])
assert_type(
    Pipeline(["a"]).map(fetch).flat_map(lines).map(length).filter(bool).batch(2), Pipeline[str, list[int]]
)
assert_type(Rate(5)(length)("a"), int)
PacedWorkStream([1], length)  # type: ignore[arg-type]
