"""What streams and pipelines have in common: iterating, running, closing and resuming."""

import inspect
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Sequence
from operator import length_hint
from typing import Any, Generic, NoReturn, Self, TypeVar

from paced import _checks, _record, _stats
from paced._context import Tags
from paced._engine import leftovers
from paced._engine.outlet import DRAIN, OUTCOMES, RESULTS, Outlet
from paced._engine.run import Run
from paced._engine.source import Source, declared
from paced._options import make_spec
from paced._outcome import Outcome
from paced._rules.ledger import Entry, Ledger
from paced._rules.spec import Spec
from paced._rules.trace import Trace

Item = TypeVar("Item")
Result = TypeVar("Result")

RECORDED_BY_DEFAULT = 100_000


class Flow(Generic[Item, Result]):
    """Its attributes start with `_paced`, to stay out of the way of users' subclasses."""

    _paced_run: Run
    _paced_outlet: Outlet

    def _paced_open(
        self, source: Source, specs: Sequence[Spec], prefetch: Any, progress: Any, on_done: Any, record: Any
    ) -> None:
        if prefetch is None:
            prefetch = declared(source.iterable, "prefetch") is True
        if on_done is not None:
            _checks.function("on_done", on_done)
        most = RECORDED_BY_DEFAULT if record is True else record and _checks.whole("record", record)
        self._paced_settings = (
            _checks.flag("prefetch", prefetch),
            _checks.flag("progress", progress),
            on_done,
            most,
        )
        self._paced_left: list[Outcome[Item, Result]] | None = None  # fixed, once it has been resumed
        self._paced_run = Run(
            source, specs, Tags(), Ledger(source.ack is not None), Trace(most) if most else None
        )
        self._paced_outlet = Outlet(self._paced_run, prefetch, progress, on_done)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        while True:
            for entry in self._paced_run.handed:
                return entry.value  # type: ignore[no-any-return]
            if not self._paced_outlet.fetch(RESULTS):
                raise StopIteration

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        while True:
            for entry in self._paced_run.handed:
                return entry.value  # type: ignore[no-any-return]
            if not await self._paced_outlet.afetch(RESULTS):
                raise StopAsyncIteration

    def outcomes(self) -> "Outcomes[Item, Result]":
        """Outcomes instead of results, for `for` or `async for`. A failed item doesn't stop the stream."""
        return Outcomes(self)

    def run(self) -> Counter[Any]:
        """Work through everything, keep no results, and return `tag_counts`."""
        while True:
            deque(self._paced_run.handed, maxlen=0)
            if not self._paced_outlet.fetch(DRAIN):
                return self.tag_counts

    async def arun(self) -> Counter[Any]:
        """`run`, for asyncio."""
        while True:
            deque(self._paced_run.handed, maxlen=0)
            if not await self._paced_outlet.afetch(DRAIN):
                return self.tag_counts

    def close(self) -> None:
        """Stop: nothing more starts, running threads are waited for, and running coroutines are cancelled."""
        self._paced_outlet.close()

    async def aclose(self) -> None:
        """`close`, for asyncio."""
        await self._paced_outlet.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __del__(self) -> None:
        if (run := vars(self).get("_paced_run")) and run.began:
            run.drop()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream can't be copied or pickled; save list(stream.remaining()) instead")

    def count_tag(self, tag: Hashable, n: int = 1) -> None:
        """Add `n` to `tag` in `tag_counts`, from any thread."""
        self._paced_run.tags.count(tag, n)

    @property
    def tag_counts(self) -> Counter[Any]:
        return self._paced_run.tags.counts

    @property
    def stats(self) -> _stats.Stats:
        """A snapshot of the counts, the rate achieved, and what limits it."""
        return _stats.snapshot(self._paced_outlet)

    @property
    def record(self) -> _record.Record:
        """The attempts and pauses so far, if it was made with `record=True`."""
        return _record.snapshot(self._paced_run)

    @property
    def leftovers(self) -> list[Outcome[Item, Result]]:
        """After an early end, an outcome for each item that was pulled and not yielded, in order."""
        if self._paced_left is not None:
            return list(self._paced_left)
        run = self._paced_run
        with run.lock:
            held = run.held()
            owed = [entry for entry in run.shared.ledger.owed.copy() if entry.fault and run.source.fail]
            return leftovers.outcomes(held, owed, run.specs)

    def resume(self) -> Self:
        """A new stream that goes on where this one ended, closing it first if need be.

        Finished leftovers are yielded in their place without running again, and the rest are run. The tag
        counts carry over.
        """
        old = self._paced_at_rest()
        if old.source.handed_over:
            raise RuntimeError("remaining() has read from the source, so resume() would miss those items")
        left = self.leftovers
        new = self._paced_copy()
        prefetch, progress, on_done, most = self._paced_settings
        specs, on_done = new._paced_rebind(old.specs, on_done)
        new._paced_open(old.source, specs, prefetch, progress, on_done, most)
        new._paced_run.take_over(old)
        if self._paced_outlet.complete or self._paced_outlet.on_done is None:
            new._paced_outlet.on_done = None  # it has been called
        self._paced_left = left
        return new

    def remaining(self) -> "Flow[Item, Item]":
        """The items still to run: every leftover that didn't finish, in order, then the unread source.

        Iterate over it with `for` or `async for`. It closes the stream first, if need be.
        """
        run = self._paced_at_rest()
        source = run.source

        def unfinished(after: int = -1) -> list[Outcome[Item, Result]]:
            return [each for each in self.leftovers if not each.ok and each.index > after]

        def items() -> Iterator[Item]:
            known = unfinished()
            yield from (each.item for each in known)
            with source.reading:  # a prefetch thread may still be inside the source
                late = unfinished(after=known[-1].index if known else -1)
            yield from (each.item for each in late)
            yield from source.unread()

        async def async_items() -> AsyncIterator[Item]:
            for each in unfinished():
                yield each.item
            async for item in source.unread_async():
                yield item

        rest: Flow[Item, Item] = Flow()
        spec = make_spec("pass", None, {}, None)
        rest._paced_open(
            Source(async_items() if source.is_async else items()), [spec], False, False, None, False
        )
        rest._paced_run.own_loop = None if run.dropped else run.own_loop
        return rest

    def _paced_at_rest(self) -> Run:
        if self._paced_left is not None:
            raise RuntimeError("the stream has already been resumed; use the stream that resume() returned")
        if refusal := self._paced_outlet.refusal:
            raise RuntimeError(refusal)
        self.close()
        run = self._paced_run
        if run.loop_tasks and run.loop_tasks.busy() and not run.abandoned:
            raise RuntimeError("the stream still has tasks on this event loop; `await stream.aclose()` first")
        return run

    def _paced_copy(self) -> Self:
        """An unopened object of the same class, with a subclass's own attributes."""
        new = object.__new__(type(self))
        vars(new).update((name, value) for name, value in vars(self).items() if not name.startswith("_paced"))
        return new

    def _paced_rebind(self, specs: Sequence[Spec], on_done: Any) -> tuple[Sequence[Spec], Any]:
        """Point whatever called the old object's methods at this one's."""
        return specs, on_done


class Outcomes(Generic[Item, Result]):
    """A stream's outcomes, for `for` or `async for`."""

    def __init__(self, flow: Flow[Item, Result]) -> None:
        self._flow = flow  # keeps it from being collected
        self._run, self._outlet = flow._paced_run, flow._paced_outlet

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Outcome[Item, Result]:
        while (outcome := self._ready()) is None:
            if not self._outlet.fetch(OUTCOMES):
                raise StopIteration
            if self._outlet.failures:
                return self._outlet.failures.popleft()
        return outcome

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Outcome[Item, Result]:
        while (outcome := self._ready()) is None:
            if not await self._outlet.afetch(OUTCOMES):
                raise StopAsyncIteration
            if self._outlet.failures:
                return self._outlet.failures.popleft()
        return outcome

    def _ready(self) -> Outcome[Item, Result] | None:
        """The outcome is made before its entry is taken, so that Ctrl-C in between loses nothing."""
        run = self._run
        left = length_hint(run.handed)
        if not left:
            return None
        outcome = leftovers.success(run.granted[-left])
        for _ in run.handed:
            return outcome
        return None


def open_source(source: Any, work: Any = None) -> Source:
    opened = Source(source)
    if opened.can_sync or opened.can_async:
        return opened
    fix = "use any iterable or async iterable"
    if inspect.isgeneratorfunction(source) or inspect.isasyncgenfunction(source):
        fix = f"call it: {getattr(source, '__name__', 'source')}()"
    elif callable(source) and work is not None and not callable(work):
        fix = "the source comes first and the work second; swap them"
    raise TypeError(f"source={source!r:.80} is not iterable: {fix}")


def serial_default(source: Source) -> Callable[[Entry], Hashable] | None:
    """The source's own `serial_by`, which is about its items, whatever has been made of them since."""
    key_of = declared(source.iterable, "serial_by")
    return (lambda entry: key_of(entry.item)) if callable(key_of) else None
