"""What both drivers do around a call of work, outside the run's lock."""

from collections.abc import Callable
from typing import Any, Protocol

from paced._context import Tags
from paced._drivers.loops import Tasks
from paced._rules.ledger import SKIP, Entry
from paced._rules.retry import Plan, Retry
from paced._rules.spec import Spec

PARKED = object()  # in place of a result: the fan-out was told to stop


class Host(Protocol):
    """What a driver needs from its run."""

    lock: Any
    tags: Tags
    solo: bool  # only one event loop ever touches the stages
    abandoned: bool  # results that come now are ignored

    def tasks(self) -> Tasks: ...
    def start_thread(self, serve: Callable[[], None], name: str) -> None: ...
    def on_stop(self, ring: Callable[[], None]) -> None: ...
    def stop(self, error: BaseException | None = None) -> None: ...


def reviewer(spec: Spec) -> Callable[[Entry, Any], Any] | None:
    """What turns work's return value into the stage's result, if that is more than nothing."""
    check = spec.retry.check if type(spec.retry).check is not Retry.check else None
    filtering = spec.kind == "filter"

    def review(entry: Entry, value: Any) -> Any:
        if check:
            check(value)
        if filtering:
            return entry.value if value and value is not SKIP else SKIP
        return value

    return review if check or filtering else None


def judge(spec: Spec, entry: Entry, error: BaseException) -> tuple[BaseException, Plan]:
    """Decide what follows a failed attempt, and tell the rates if it was throttled."""
    entry.rest = None
    if not isinstance(error, Exception):
        return error, Plan(again=False)
    try:
        plan = spec.retry.plan(error, entry.attempts + 1)
        if plan.throttled and spec.pace:
            spec.pace.throttle(entry.claim, entry.receipt, int(plan.wait * 1e9))
    except Exception as second_error:  # from the user's predicate; the first is its context
        return second_error, Plan(again=False)
    if plan.again and entry.emitted:
        plan = plan._replace(
            again=False, note=f"not retried: {entry.emitted} of its results had been passed on"
        )
    if plan.note:
        add_note(error, plan.note)
    return error, plan


def add_note(error: BaseException, note: str) -> None:
    """Once, since one exception object may be raised for many items; and even if it is a frozen dataclass."""
    notes = vars(error).setdefault("__notes__", [])
    if f"paced: {note}" not in notes:
        notes.append(f"paced: {note}")


def children_of(value: Any) -> Any:
    """The iterator, sync or async, over what a `flat_map` function returned."""
    if hasattr(type(value), "__aiter__") and not hasattr(type(value), "__iter__"):
        return aiter(value)
    if value is SKIP:
        return iter(())
    if value is None:
        raise TypeError("a flat_map function returned None; return an iterable, or [] for no results")
    return iter(value)


def interrupted(cause: str) -> RuntimeError:
    return RuntimeError(f"the stream stopped early, when {cause}; see its leftovers, or go on with resume()")
