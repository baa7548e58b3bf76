"""What a stage is to do: its options, checked and in the rules' units."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from paced._rules.ledger import Entry
from paced._rules.line import Waiter
from paced._rules.retry import THROTTLES_ONLY, Retry


class Gate(Protocol):
    """A stage's rates. Unless they are `slow`, no method blocks."""

    keyed: bool
    slow: bool
    fixed: Any
    terms: Sequence[Any]
    limiters: Sequence[Any]
    attempt: Callable[[Any, Waiter | None], int]

    def price(self, item: Any, /) -> Any: ...
    def check(self, claim: Any) -> None: ...
    def lane(self, claim: Any) -> Hashable: ...
    def receipt(self, waiter: Waiter) -> Any: ...
    def leave(self, waiter: Waiter) -> None: ...
    def refund(self, claim: Any, receipt: Any) -> None: ...
    def throttle(self, claim: Any, receipt: Any, wait: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Batching:
    size: int
    within: int | None
    key: Callable[[Any], Hashable] | None
    weight: Callable[[Any], float] | None
    max_weight: float


@dataclass(frozen=True, slots=True)
class Spec:
    kind: Literal["map", "filter", "flat_map", "batch", "pass"]
    name: str
    concurrency: int
    buffer: int
    work: Callable[[Any], Any] | None = None
    is_async: bool = False
    work_ns: int = 0
    stagger: bool = False
    pace: Gate | None = None
    ordered: bool = True
    serial_by: Callable[[Entry], Hashable] | None = None
    retry: Retry = THROTTLES_ONLY
    timeout: float | None = None
    batching: Batching | None = None
    prepare: Callable[[], None] | None = None  # what each thread does before its first start
    exact: bool = False  # its waits are so short that a timer's usual lateness would waste the quota
