"""`put_items` and `delete_items`.

Keys are dealt into lanes by hash. A lane's batches go one at a time, retries included, and that is why the
last write to a key wins while several requests are in flight.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from inspect import iscoroutinefunction
from operator import length_hint
from typing import Any, TypedDict, Unpack

from tqdm.auto import tqdm

from paced import Pipeline, counting
from paced.dynamodb._arguments import CONCURRENCY, MOST_CONCURRENCY, count_from, iterator_of
from paced.dynamodb._batch import DELETE, MOST_WRITES, PUT, Batch, Operation, Target
from paced.dynamodb._budget import Budget, Capacity, rate_for
from paced.dynamodb._client import private_client
from paced.dynamodb._ledger import Ledger, Write
from paced.dynamodb._report import BadItems, Failure, Report
from paced.dynamodb._schema import Schema
from paced.dynamodb._sending import ATTEMPTS, STAGE, Sender

LINGER_MS = 1000  # the longest that a part-filled batch waits for a slow source
MOST_FAILURES = 1000  # kept for the report; at that many, something is wrong with the whole source


class WriteOptions(TypedDict, total=False):
    """The keyword arguments of `put_items` and `delete_items`."""

    wcu: Capacity
    concurrency: int
    attempts: int
    on_failure: Callable[[Failure], object] | None
    tag: Callable[[Any], Hashable] | None
    progress: bool


def put_items(table: Any, items: Iterable[Mapping[str, Any]], **options: Unpack[WriteOptions]) -> Report:
    """Write `items` to a boto3 `Table`, within `wcu` write units a second. The last write to a key wins.

    `wcu` is a number or a `Rate`; without it, half of the table's provisioned capacity is used. Up to
    `concurrency` requests (8) are in flight. A request is given up after `attempts` tries in a row (12)
    that wrote nothing. `tag(item)` names a tag to count once the item is written, and `progress` shows a bar.

    A bad item fails alone. It is passed to `on_failure`; without that, `BadItems` is raised once the good
    items are written. Whatever is raised, Ctrl-C included, has a `report` attribute, and
    `put_items(table, error.report.remaining())` resumes.
    """
    return _run(PUT, table, iterator_of("items", items), options)


def delete_items(table: Any, keys: Iterable[Mapping[str, Any]], **options: Unpack[WriteOptions]) -> Report:
    """Delete by key, as `put_items` writes. Whole items will do as keys: other attributes are ignored."""
    return _run(DELETE, table, iterator_of("keys", keys), options)


def _run(operation: Operation, table: Any, source: Iterator[Any], options: WriteOptions) -> Report:
    load = _Load(source, options)
    try:
        load.run(operation, table)
    except BaseException as error:
        vars(error)["report"] = report = load.report()  # even if the exception is frozen
        if report.taken and (report.unwritten or not isinstance(error, BadItems)):
            # The pipeline's own note blames one item for what befell a whole request.
            notes = [note for note in getattr(error, "__notes__", ()) if STAGE not in note]
            vars(error)["__notes__"] = [
                *notes,
                f"{report.written:,} of the {report.taken:,} items taken from the source are written; "
                "this exception's report.remaining() gives the items to resume with",
            ]
        raise
    return load.report()


class _Load:
    def __init__(self, source: Iterator[Any], options: WriteOptions) -> None:
        self._options = options
        self._total = length_hint(source) or None
        self._ledger = Ledger(source)
        self._budget: Budget | None = None
        self._tags: Counter[Any] = Counter()
        self._started = time.monotonic()

    def run(self, operation: Operation, table: Any) -> None:
        pipeline = self._pipeline(operation, table)
        with ExitStack() as stack:
            stack.enter_context(self._ledger.shield.installed())
            self._tags = stack.enter_context(counting())
            if self._options.get("progress"):
                self._ledger.bar = stack.enter_context(tqdm(total=self._total, desc=table.name, unit="item"))
            with pipeline:
                pipeline.run()
            self._hand_over_failures()
        if self._ledger.failures:
            raise self._bad_items("the others were written")

    def report(self) -> Report:
        figures = {"seconds": time.monotonic() - self._started}
        if budget := self._budget:
            figures |= {
                "consumed_wcu": budget.consumed,
                "throttles": budget.throttles,
                "retries": budget.retries,
            }
        return self._ledger.report(self._tags, **figures)

    def _pipeline(self, operation: Operation, table: Any) -> "Pipeline[Write, Batch]":
        options = self._options
        _check(options)
        lanes = count_from("concurrency", options.get("concurrency", CONCURRENCY), MOST_CONCURRENCY)
        client = private_client(table)
        schema = Schema(table)
        rate = rate_for("wcu", options.get("wcu"), table, partial(schema.provisioned, "WriteCapacityUnits"))
        budget = self._budget = Budget(rate, lanes)
        target = Target(client, table.name, operation, schema, budget, self._ledger)
        batches = (
            Pipeline(self._writes(target))
            .batch(
                MOST_WRITES,
                within_ms=LINGER_MS,
                key=lambda write: hash(write.entry.key) % lanes,
                weight=lambda write: write.entry.units / budget.fitting(),
                max_weight=1.000001,  # one step, and room for rounding
            )
            .map(partial(Batch, target), concurrency=1, buffer=lanes)
        )
        return Sender(budget, options.get("attempts", ATTEMPTS)).stage(
            batches,
            buffer=4 * lanes,
            ordered=False,
            serial_by=lambda batch: hash(batch.first_key) % lanes,
        )

    def _writes(self, target: Target) -> Iterator[Write]:
        """Runs on the caller's thread, so an item is copied before the source can change it."""
        ledger, tag = self._ledger, self._options.get("tag")
        check = target.schema.item if target.operation is PUT else target.schema.key
        while taken := ledger.take():
            index, item = taken
            try:
                entry = check(item)
            except (TypeError, ValueError) as error:
                ledger.failed(index, error)
            else:
                yield Write(index, entry, _tag_of(item, tag) if tag else None)
            if ledger.failures:
                self._hand_over_failures()
                if len(ledger.failures) >= MOST_FAILURES:
                    raise self._bad_items("stopped early; pass on_failure= to go on past any number of them")

    def _hand_over_failures(self) -> None:
        failures, on_failure = self._ledger.failures, self._options.get("on_failure")
        while on_failure and failures:
            on_failure(failures[0])
            del failures[0]  # only now: if the call raised, the report still has it

    def _bad_items(self, ending: str) -> BadItems:
        failures = self.report().failures
        lines = [f"{len(failures):,} bad item{'s' * (len(failures) > 1)}; {ending}", *map(str, failures[:5])]
        return BadItems("\n  ".join(lines) + ("\n  ... see report.failures" if len(failures) > 5 else ""))


def _tag_of(item: Any, tag: Callable[[Any], Hashable]) -> Hashable:
    name = tag(item)
    try:
        hash(name)
    except TypeError:
        raise TypeError(f"tag returned {name!r:.80}; return something hashable, such as text") from None
    return name


def _check(options: Mapping[str, Any]) -> None:
    known = list(WriteOptions.__annotations__)
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"{name}={value!r:.80}: unknown option; use {', '.join(known)}")
        is_plain_function = callable(value) and not iscoroutinefunction(value)
        if name in ("on_failure", "tag") and value is not None and not is_plain_function:
            raise TypeError(f"{name}={value!r:.80}: use a plain function of one argument")
