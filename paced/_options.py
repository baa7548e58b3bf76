"""A stage's options: as users give them, and checked into a `Spec`."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Executor
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from paced import _checks, _clock
from paced._drivers.executors import on_executor, warm_up
from paced._rates.rate import RateView, pace_of
from paced._rules.ledger import Entry
from paced._rules.retry import THROTTLES_ONLY, Retry
from paced._rules.spec import Spec

if TYPE_CHECKING:
    from aiolimiter import AsyncLimiter

MOST_SLOTS = 1_000_000
SHORT_WAIT = 100 * _clock.MILLISECOND


class Options(TypedDict, total=False):
    """The options of a stream, and of each stage of a pipeline. None means the default."""

    concurrency: int | None
    work_ms: float | None
    stagger: bool | None
    rate: "float | str | RateView | AsyncLimiter | Sequence[float | str | RateView | AsyncLimiter] | None"
    ordered: bool | None
    buffer: int | None
    serial_by: Callable[[Any], Hashable] | Literal[False] | None
    retry: Retry | None
    timeout: float | timedelta | None
    executor: Executor | None
    name: str | None


def given(work: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, by the caller or else by the work's own `stage_defaults`."""
    defaults = getattr(work, "stage_defaults", None)
    merged = {**defaults} if isinstance(defaults, Mapping) else {}
    merged.update((name, value) for name, value in options.items() if value is not None or name not in merged)
    for name in merged.keys() - Options.__optional_keys__:
        if name in ("prefetch", "progress", "on_done", "record"):
            raise TypeError(f"{name} is an option of the whole pipeline; use Pipeline(source, {name}=...)")
        import difflib

        known = sorted(Options.__optional_keys__)
        close = difflib.get_close_matches(name, known, 1)
        raise TypeError(f"unknown option {name}; use {close[0] if close else 'one of ' + ', '.join(known)}")
    return {name: value for name, value in merged.items() if value is not None}


def make_spec(
    kind: Any,
    work: Any,
    options: dict[str, Any],
    serial_by: Callable[[Entry], Hashable] | None,
    slots: int = 10,
) -> Spec:
    """`serial_by` and `slots` are the defaults."""
    get = options.get
    if work is not None:
        _checks.function("work", work)
    if kind != "flat_map" and inspect.isasyncgenfunction(work):
        raise TypeError(f"work={work!r} is an async generator; use Pipeline(source).flat_map(...) for it")
    name, is_async = stage_name(get("name"), work, kind), work is not None and _checks.is_async(work)
    pace = pace_of(options["rate"]) if "rate" in options else None
    work_ns = _checks.nanoseconds_from_ms("work_ms", get("work_ms", 0))
    stagger = _checks.flag("stagger", get("stagger", False))
    ordered = _checks.flag("ordered", get("ordered", True))

    retry = get("retry", THROTTLES_ONLY)
    if not isinstance(retry, Retry):
        raise TypeError(f"retry={retry!r}: use Retry(on=SomeError, attempts=5), or paced.http.retry()")
    timeout = _checks.seconds("timeout", options["timeout"]) if "timeout" in options else None
    if timeout and work is None:
        raise TypeError(f"timeout={timeout:g} needs async work, and this stream has no work")

    prepare = None
    if (executor := get("executor")) is not None:
        if not isinstance(executor, Executor):
            raise TypeError(f"executor={executor!r}: use a concurrent.futures executor")
        if work is None or is_async or timeout or (pace and pace.limiters):
            raise TypeError("executor= needs plain def work, with no timeout and no AsyncLimiter")
        prepare = partial(warm_up, executor, work) if pace or work_ns else None
        work = on_executor(executor, work, fans_out=kind == "flat_map")
        slots = getattr(executor, "_max_workers", slots)  # queued work would start off the pace, or late
    concurrency = _checks.whole("concurrency", get("concurrency", slots), MOST_SLOTS)
    buffer = _checks.whole("buffer", get("buffer", 16 * concurrency))

    if get("serial_by") is False:
        serial_by = None
    elif "serial_by" in options:
        key_of = _checks.plain_function("serial_by", options["serial_by"])
        serial_by = lambda entry: key_of(entry.value)  # noqa: E731
    if work is None:
        kind, serial_by = "pass", None
        if ordered or not (pace and pace.keyed):
            buffer = 1  # an item must not start before it can be yielded

    strict_waits = [term.account.quota.window for term in pace.terms] if pace else []
    if work_ns:
        strict_waits.append(work_ns // concurrency if stagger else work_ns)
    exact = any(wait < SHORT_WAIT for wait in strict_waits)
    return Spec(
        kind, name, concurrency, buffer, work, is_async, work_ns, stagger, pace, ordered, serial_by, retry,
        timeout, prepare=prepare, exact=exact,
    )  # fmt: skip


def stage_name(name: Any, work: Any, kind: str) -> str:
    if name is not None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"name={name!r}: use some text")
        return name
    work = getattr(work, "func", work)
    name = kind if work is None else getattr(work, "__name__", type(work).__name__)
    return kind if name == "<lambda>" else str(name)
