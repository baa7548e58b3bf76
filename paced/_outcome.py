"""What became of an item."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class State(StrEnum):
    FINISHED = "finished"
    FAILED = "failed"
    NOT_STARTED = "not_started"
    UNKNOWN = "unknown"
    """Abandoned while running: it may or may not have taken effect."""


@dataclass(slots=True)
class Outcome(Generic[Item, Result]):
    """A source item, its place in the source, and its result or error.

    Unless it finished, `stage` names the stage where it stopped and `stage_input` is that stage's input.
    The result of a batch has the batch's first source item as `item`, and all of them as `items`.
    """

    index: int
    item: Item
    value: Result | None
    error: BaseException | None
    state: State
    stage: str | None = None
    stage_input: Any = None
    _batched: tuple[Item, ...] = field(default=(), repr=False)

    @property
    def ok(self) -> bool:
        return self.state is State.FINISHED

    @property
    def items(self) -> tuple[Item, ...]:
        return self._batched or (self.item,)
