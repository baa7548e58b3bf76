"""`PacedWorkStream`: a pipeline of one stage."""

import weakref
from collections import Counter
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypedDict, TypeVar, Unpack, overload

from paced._flow import Flow, open_source, serial_default
from paced._options import Options, given, make_spec
from paced._rules.ledger import Skip
from paced._rules.spec import Spec

Item = TypeVar("Item")
Result = TypeVar("Result")


class RunOptions(TypedDict, total=False):
    """The options of a whole stream or pipeline."""

    prefetch: bool | None
    progress: bool
    on_done: Callable[[Counter[Any]], object] | None
    record: bool | int


class StreamOptions(Options, RunOptions, total=False):
    """A stream is both a stage and a whole."""


class PacedWorkStream(Flow[Item, Result]):
    """Runs `work` on each item of `source`, as fast as a limit allows and never faster.

    It is a lazy iterator of the results, for `for` or `async for`. `def` work runs on threads and
    `async def` work on an event loop. With no work, it yields the items themselves at the pace. A subclass
    may define `work(self, item)` and `on_done(self, tag_counts)` instead of passing them.

    >>> with PacedWorkStream(range(4), lambda n: n * n, concurrency=2, rate="100/s") as squares:
    ...     list(squares)
    [0, 1, 4, 9]

    An exception from the work stops the stream and is raised to you; `leftovers`, `resume()` and
    `remaining()` then account for every item that was pulled. `outcomes()` goes on past failures.

    concurrency=10   slots: how many items run at once
    work_ms=0        a slot's next start is at least this long after its last start
    stagger=False    any two starts are work_ms / concurrency apart
    rate=None        a number per second, "50/s", a Rate, an AsyncLimiter, or a list of them
    ordered=True     False: results come as they finish
    buffer=None      the most items taken in and not yet yielded; 16 x concurrency by default
    prefetch=False   True: read a sync source on a thread of its own, for one that blocks
    serial_by=None   item -> key: items of one key run one at a time, in order, retries included
    retry=None       a Retry
    timeout=None     seconds per attempt, for async work only: a thread can't be stopped
    executor=None    run `def` work on a concurrent.futures executor
    progress=False   show a tqdm bar
    on_done=None     called with `tag_counts` after the last result, and for no other ending
    record=False     keep a record of the attempts, to plot
    """

    @overload
    def __init__(
        self,
        source: Iterable[Item] | AsyncIterable[Item],
        work: Callable[[Item], Awaitable[Result | Skip]],
        **options: Unpack[StreamOptions],
    ) -> None: ...

    @overload
    def __init__(
        self,
        source: Iterable[Item] | AsyncIterable[Item],
        work: Callable[[Item], Result | Skip],
        **options: Unpack[StreamOptions],
    ) -> None: ...

    @overload
    def __init__(
        self: "PacedWorkStream[Item, Any]",
        source: Iterable[Item] | AsyncIterable[Item],
        work: None = None,
        **options: Unpack[StreamOptions],
    ) -> None: ...

    def __init__(
        self,
        source: Any,
        work: Any = None,
        *,
        prefetch: Any = None,
        progress: Any = False,
        on_done: Any = None,
        record: Any = False,
        **options: Any,
    ) -> None:
        opened = open_source(source, work)
        if work is None:
            work = getattr(self, "work", None)
        if on_done is None:
            on_done = getattr(self, "on_done", None)
        spec = make_spec("map", work, given(work, options), serial_default(opened))
        if spec.work is not None and getattr(spec.work, "__self__", None) is self:
            spec = replace(spec, work=OwnMethod(self, work.__func__))
        if getattr(on_done, "__self__", None) is self:
            on_done = OwnMethod(self, on_done.__func__)
        self._paced_open(opened, [spec], prefetch, progress, on_done, record)

    def _paced_rebind(self, specs: Sequence[Spec], on_done: Any) -> tuple[Sequence[Spec], Any]:
        def mine(call: Any) -> Any:
            return OwnMethod(self, call.function) if isinstance(call, OwnMethod) else call

        return [replace(specs[0], work=mine(specs[0].work))], mine(on_done)


class OwnMethod:
    """A stream's own method, held weakly so that its workers don't keep the stream from being collected."""

    __slots__ = ("_stream", "function")

    def __init__(self, stream: object, function: Callable[[Any, Any], Any]) -> None:
        self._stream, self.function = weakref.ref(stream), function

    def __call__(self, argument: Any) -> Any:
        stream = self._stream()
        if stream is None:
            raise ReferenceError("the stream has been garbage-collected")
        return self.function(stream, argument)
