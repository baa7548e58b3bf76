"""`Pipeline`: stages that overlap, each with its own slots and pace."""

from __future__ import annotations

import math
from collections.abc import AsyncIterable, Awaitable, Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar, Unpack, overload

from paced import _checks
from paced._drivers.attempts import interrupted
from paced._drivers.bells import LoopBell
from paced._drivers.steps import carry_out_async
from paced._engine import pushing
from paced._engine.outlet import Outlet
from paced._engine.source import Pushed, Source
from paced._flow import Flow, Outcomes, open_source, serial_default
from paced._lazy import asyncio
from paced._options import Options, given, make_spec, stage_name
from paced._outcome import Outcome
from paced._rules.ledger import Skip
from paced._rules.spec import Batching, Spec
from paced._stream import RunOptions

Item = TypeVar("Item")
Result = TypeVar("Result")
Next = TypeVar("Next")

MOST_STAGES = 100
BATCH_BUFFER = 256
_PUSHED = Pushed()


class Pipeline(Flow[Item, Result]):
    """Stages joined by bounded queues. It is iterated, run, closed and resumed as a stream is.

    >>> words = Pipeline(["a b", "c"]).flat_map(str.split).map(str.upper, concurrency=4, rate="100/s")
    >>> list(words.batch(2))
    [['A', 'B'], ['C']]

    Each stage takes a stream's options. Adding one returns the longer pipeline, and uses up the shorter.
    With no source, feed it with `push` and end with `finish`.
    """

    @overload
    def __init__(self: Pipeline[Any, Any], **options: Unpack[RunOptions]) -> None: ...

    @overload
    def __init__(
        self: Pipeline[Next, Next],
        source: Iterable[Next] | AsyncIterable[Next],
        **options: Unpack[RunOptions],
    ) -> None: ...

    def __init__(
        self,
        source: Any = _PUSHED,
        *,
        prefetch: Any = None,
        progress: Any = False,
        on_done: Any = None,
        record: Any = False,
    ) -> None:
        opened = Source(source) if source is _PUSHED else open_source(source)
        self._paced_open(opened, [make_spec("pass", None, {}, None)], prefetch, progress, on_done, record)
        self._paced_outlet.refusal = _NO_STAGES

    @overload
    def map(
        self, work: Callable[[Result], Awaitable[Next | Skip]], **options: Unpack[Options]
    ) -> Pipeline[Item, Next]: ...

    @overload
    def map(
        self, work: Callable[[Result], Next | Skip], **options: Unpack[Options]
    ) -> Pipeline[Item, Next]: ...

    def map(self, work: Any, **options: Any) -> Pipeline[Item, Any]:
        """Pass on `work(value)`, on 10 slots by default."""
        return self._then_work("map", work, options, slots=10)

    def flat_map(
        self,
        work: Callable[[Result], Iterable[Next] | AsyncIterable[Next] | Awaitable[Iterable[Next]]],
        **options: Unpack[Options],
    ) -> Pipeline[Item, Next]:
        """Pass on each of the values in `work(value)`, read as there is room. One slot by default."""
        return self._then_work("flat_map", work, options, slots=1)

    def filter(self, keep: Callable[[Result], object], **options: Unpack[Options]) -> Pipeline[Item, Result]:
        """Pass on a value if `keep(value)` is true. One slot by default, so `keep` may have state."""
        return self._then_work("filter", keep, options, slots=1)

    def batch(
        self,
        size: int | None = None,
        *,
        within_ms: float | None = None,
        key: Callable[[Result], Hashable] | None = None,
        weight: Callable[[Result], float] | None = None,
        max_weight: float | None = None,
        buffer: int | None = None,
        name: str | None = None,
    ) -> Pipeline[Item, list[Result]]:
        """Pass on lists. A list closes at `size` values, `within_ms` after its first, before its `weight`s
        would sum to over `max_weight`, or at the end. With `key`, each key has a list of its own."""
        if (weight is None) != (max_weight is None):
            raise TypeError("weight= and max_weight= go together; give both")
        if size is None and within_ms is None and weight is None:
            raise TypeError("a batch needs a bound; give size, within_ms, or weight and max_weight")
        batching = Batching(
            size=_checks.whole("size", 100_000 if size is None else size),
            within=None if within_ms is None else _checks.nanoseconds_from_ms("within_ms", within_ms),
            key=None if key is None else _checks.plain_function("key", key),
            weight=None if weight is None else _checks.plain_function("weight", weight),
            max_weight=math.inf if max_weight is None else _checks.number("max_weight", max_weight),
        )
        buffer = BATCH_BUFFER if buffer is None else _checks.whole("buffer", buffer)
        spec = Spec("batch", stage_name(name, None, "batch"), 1, buffer, batching=batching)
        return self._then(spec, named=name is not None)

    def push(self, item: Item) -> None:
        """Start an item, from any thread. It blocks while the stages are full."""
        outlet = self._open_for_pushing("push", None)
        pushing.blocking(outlet, pushing.push_now, item)

    async def apush(self, item: Item) -> None:
        """`push`, for asyncio. If it is cancelled, the item was not taken."""
        loop = asyncio.get_running_loop()
        outlet = self._open_for_pushing("apush", loop)
        if not pushing.try_push(outlet, item, True):
            bell = LoopBell(loop)
            await carry_out_async(pushing.push(outlet, item, True, bell), bell)

    def finish(self) -> list[Outcome[Item, Result]]:
        """End the input, wait, and return the outcomes in order; none, if another thread is iterating."""
        outlet = self._open_for_pushing("finish", None)
        pushing.blocking(outlet, pushing.finish_now, None)
        if pushing.has_other_consumer(outlet, False):
            return []
        return self._finished(list(self._all_outcomes()))

    async def afinish(self) -> list[Outcome[Item, Result]]:
        """`finish`, for asyncio."""
        bell = LoopBell(asyncio.get_running_loop())
        outlet = self._open_for_pushing("afinish", bell.loop)
        try:
            await carry_out_async(pushing.end_input(outlet, True, bell), bell)
        except asyncio.CancelledError:
            await self.aclose()
            raise
        if pushing.has_other_consumer(outlet, True):
            return []
        return self._finished([outcome async for outcome in self._all_outcomes()])

    def _all_outcomes(self) -> Outcomes[Item, Result]:
        """If a failure is going to end them, raise it first, so that they stay in `leftovers`."""
        self._paced_outlet.stop_if_failed()
        return self.outcomes()

    def _finished(self, outcomes: list[Outcome[Item, Result]]) -> list[Outcome[Item, Result]]:
        if not self._paced_outlet.complete:
            raise interrupted("it was closed or failed")
        return sorted(outcomes, key=lambda outcome: outcome.index)

    def _open_for_pushing(self, verb: str, loop: asyncio.AbstractEventLoop | None) -> Outlet:
        outlet = self._paced_outlet
        if not outlet.run.source.pushed:
            raise RuntimeError(
                f"{verb}() is for Pipeline() with no source; this one has a source, so iterate or run() it"
            )
        if not outlet.run.began:
            outlet.begin(loop)
        return outlet

    def _then_work(self, kind: str, work: Any, options: Any, slots: int) -> Pipeline[Item, Any]:
        run = self._paced_run
        options = given(_checks.function("work", work), options)
        serial_by = serial_default(run.source)
        if slots == 1 and "retry" in options and "concurrency" not in options:
            serial_by = _one_key  # in order, even when an item is retried
        elif serial_by is not None and any(spec.kind == "batch" for spec in run.specs):
            # A batch mixes the source's keys, so keeping their order means one batch at a time.
            chosen = "concurrency" in options
            serial_by = None if chosen else _one_key
        return self._then(make_spec(kind, work, options, serial_by, slots), named="name" in options)

    def _then(self, spec: Spec, named: bool) -> Pipeline[Item, Any]:
        run, outlet = self._paced_run, self._paced_outlet
        if outlet.refusal == _USED_UP:
            raise RuntimeError(_USED_UP)
        if run.began or run.stopped or run.source.pulled:
            raise RuntimeError("a stage can't be added to a pipeline that has started")
        specs = [each for each in run.specs if each.kind != "pass"]
        if len(specs) >= MOST_STAGES:
            raise ValueError(f"a pipeline has at most {MOST_STAGES} stages")
        names = {each.name for each in specs}
        if spec.name in names:
            if named:
                raise ValueError(f"name={spec.name!r}: another stage has that name")
            spec = replace(
                spec, name=next(n for at in range(2, 999) if (n := f"{spec.name} {at}") not in names)
            )
        longer = self._paced_copy()
        longer._paced_open(run.source, [*specs, spec], *self._paced_settings)
        outlet.refusal = _USED_UP
        return longer


_NO_STAGES = "the pipeline has no stages; add one with map, flat_map, filter or batch"
_USED_UP = (
    "a stage was added to this pipeline, which returned a new one; use that: pipeline = pipeline.map(...)"
)


def _one_key(entry: object) -> None:
    return None
