"""A snapshot of a run: its plan, with what the ledger says of each step."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from paced.graph import _values
from paced.graph._inputs import Inputs, NotYet
from paced.graph._placeholders import GraphError
from paced.graph._plan import FORKS, Indexes, Node
from paced.graph._progress import read_tags
from paced.graph._tables import RunState, StepState, spell_at

_GOING = {StepState.RUNNING, StepState.RETRYING, StepState.QUEUED}


@dataclass(frozen=True, slots=True)
class StepStatus:
    """One step, or one block with its `children`.

    `kind` is "job", "serial", "parallel", "each" or "graph". `indexes` has the element's index in each
    `each` around it, or None while that list isn't known. `error` is that of the latest failed attempt,
    until one succeeds.
    """

    kind: str
    name: str
    indexes: tuple[int | None, ...]
    state: StepState
    attempts: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None
    error: str | None = None
    traceback: str | None = field(default=None, repr=False)
    children: tuple["StepStatus", ...] = field(default=(), repr=False)
    _node: int = field(default=0, repr=False)

    @property
    def label(self) -> str:
        return self.name + "".join(f"[{'*' if index is None else index}]" for index in self.indexes)

    def walk(self) -> Iterator["StepStatus"]:
        """This and everything in it, in reading order."""
        stack = [self]
        while stack:
            yield (status := stack.pop())
            stack.extend(reversed(status.children))


@dataclass(frozen=True, slots=True)
class RunStatus:
    """A run at one moment. Print it for a tree."""

    id: str
    name: str | None
    graph: str
    state: RunState
    started_at: datetime
    finished_at: datetime | None
    tag_counts: Counter[Any]
    tree: StepStatus = field(repr=False)

    @property
    def steps(self) -> list[StepStatus]:
        """The job steps, in reading order."""
        return [status for status in self.tree.walk() if status.kind == "job"]

    @property
    def failures(self) -> list[StepStatus]:
        """The steps that failed, and any `each` whose lists were unfit."""
        return [status for status in self.tree.walk() if status.state == StepState.FAILED and status.error]

    def __str__(self) -> str:
        from paced.graph._tree import tree

        return tree(self)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def snapshot(run: sa.Row[Any], inputs: Inputs, rows: Sequence[sa.Row[Any]]) -> RunStatus:
    tags: Counter[Any] = Counter()
    for row in rows:
        if row.tags:
            tags.update(read_tags(row.tags))
    reader = _Reader(inputs, rows, run.state == RunState.CANCELLED)
    root = reader.describe(inputs.plan.root, (), (), StepState.QUEUED)
    times = moment(run.started_at), run.finished_at and moment(run.finished_at)
    return RunStatus(run.id, run.name, run.graph, RunState(run.state), *times, tags, root)


class _Reader:
    def __init__(self, inputs: Inputs, rows: Sequence[sa.Row[Any]], cancelled: bool) -> None:
        self._inputs, self._cancelled = inputs, cancelled
        self._rows = {(row.node, row.at): row for row in rows}
        self._failures = 0  # seen so far

    def describe(self, node: Node, at: Indexes, shown: tuple[int | None, ...], due: StepState) -> StepStatus:
        """`due` says how it stands with what comes before: QUEUED if that has all succeeded."""
        row = self._rows.get((node.number, spell_at(at)))
        place = node.kind, node.name, shown
        if row and (node.kind == "job" or row.state == StepState.FAILED):
            self._failures += row.state == StepState.FAILED
            times = row.started_at and moment(row.started_at), row.finished_at and moment(row.finished_at)
            error = _values.load(row.error) if row.error else {}
            ending = error.get("summary"), error.get("traceback")
            return StepStatus(*place, StepState(row.state), row.attempts, *times, *ending, _node=node.number)

        children = []
        if node.kind in FORKS:
            count = row.branches if row and row.branches is not None else self._known_branches(node, at)
            for index in range(1 if count is None else count):
                inner = (*shown, None if count is None else index) if node.kind == "each" else shown
                children.append(self.describe(*node.branch(at, index), inner, due))
        else:
            failures, next_due = self._failures, due
            for child in node.children:
                children.append(self.describe(child, at, shown, next_due))
                if self._failures > failures:
                    next_due = StepState.BLOCKED
                elif next_due == StepState.QUEUED and children[-1].state != StepState.SUCCEEDED:
                    next_due = StepState.PENDING
        if children:
            return _block(place, children, node.number)
        if node.kind != "job" and due == StepState.QUEUED:
            due = StepState.SUCCEEDED  # an empty block
        elif self._cancelled and due != StepState.BLOCKED:
            due = StepState.CANCELLED
        return StepStatus(*place, due, _node=node.number)

    def _known_branches(self, fork: Node, at: Indexes) -> int | None:
        try:
            return self._inputs.branches(fork, at)
        except (NotYet, GraphError):  # an unfit list fails the run only if it gets there
            return None


def overall(states: Collection[StepState]) -> StepState:
    """The state of several steps together."""
    if len(states) == 1:
        return next(iter(states))
    if any(state in _GOING for state in states):
        begun = any(state not in (StepState.QUEUED, StepState.PENDING) for state in states)
        return StepState.RUNNING if begun else StepState.QUEUED
    worst_first = StepState.FAILED, StepState.CANCELLED, StepState.BLOCKED, StepState.PENDING
    return next(state for state in worst_first if state in states)


def _block(
    place: tuple[str, str, tuple[int | None, ...]], children: list[StepStatus], node: int
) -> StepStatus:
    state = overall({child.state for child in children})
    started = min((child.started_at for child in children if child.started_at), default=None)
    finished = max((child.finished_at for child in children if child.finished_at), default=None)
    ended = None if state in _GOING else finished
    return StepStatus(
        *place, state, started_at=started, finished_at=ended, children=tuple(children), _node=node
    )
