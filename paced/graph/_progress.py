"""Every change of a run's steps, each within a transaction that holds the lock on the run's row.

After any commit:

- Every step that is queued, running or retrying names one task that DBOS has, or had when its worker died.
  Only that task can change the row, so a worker that was given up for dead can't.
- If any fork is still opening, the run names such a task too: its opener.
- A step's success and the rows of whatever it lets start are committed together. A fork counts its
  unfinished branches, so exactly one branch sees zero and goes on.
- A run is `running` if and only if it has an active row and wasn't cancelled.

Forks open a few branches at a time, so no transaction grows with the length of a list. A branch that
ends opens the next, and the opener adds more whenever workers have room.
"""

import functools
import random
import time
import traceback
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from paced.graph import _values
from paced.graph._inputs import Inputs
from paced.graph._lanes import Lanes
from paced.graph._placeholders import GraphError
from paced.graph._plan import FORKS, Indexes, Node
from paced.graph._tables import (
    ACTIVE,
    OPEN,
    OPENING,
    STEP_COLUMNS,
    STOPPED,
    WAITING,
    RunState,
    StepState,
    read_at,
    runs,
    spell_at,
    steps,
)

BRANCHES_AT_ONCE = 8
MOST_CRASHES = 10
_LONGEST_ERROR = 20_000
_chance = random.Random()


def _state_in(states: tuple[str, ...]) -> sa.ColumnElement[bool]:
    return steps.c.state.in_([sa.literal_column(f"'{state}'") for state in states])


_IN_RUN = steps.c.run == sa.bindparam("_run")
_OF_NODE = _IN_RUN & (steps.c.node == sa.bindparam("_node"))
_THE_ROW = _OF_NODE & (steps.c.at == sa.bindparam("_at"))
_UPDATE_RUN = runs.update().where(runs.c.id == sa.bindparam("_run"))
_INSERT = steps.insert()
_UPDATE = steps.update().where(_THE_ROW)
UPDATE_HELD = _UPDATE.where(steps.c.task == sa.bindparam("_task"))
_BRANCH_DONE = _UPDATE.values(remaining=steps.c.remaining - 1).returning(*STEP_COLUMNS)
HELD = sa.select(*STEP_COLUMNS).where(steps.c.task == sa.bindparam("_task"))
_ACTIVE = sa.select(steps.c.node).where(_IN_RUN, _state_in(ACTIVE)).limit(1)
_OPENING = sa.select(*STEP_COLUMNS).where(_IN_RUN, _state_in((OPENING,))).limit(32)
_STOPPED = sa.select(*STEP_COLUMNS).where(_IN_RUN, _state_in(STOPPED))
_RESULTS = sa.select(steps.c.at, steps.c.result, steps.c.branches).where(
    _OF_NODE, steps.c.at >= sa.bindparam("_at"), steps.c.at < sa.bindparam("_last")
)


@dataclass
class Step:
    """A job step or a fork of some run, as its row last stood."""

    run: str
    inputs: Inputs
    node: Node
    at: Indexes
    task: str | None = None
    state: str | None = None  # None: it has no row yet
    attempts: int = 0
    failures: int = 0
    crashes: int = 0
    tags: str | None = None
    branches: int | None = None
    opened: int = 0
    remaining: int = 0

    @classmethod
    def of(cls, row: sa.Row[Any], inputs: Inputs) -> "Step":
        place = row.run, inputs, inputs.plan.nodes[row.node], read_at(row.at)
        counts = row.attempts, row.failures, row.crashes
        fork = row.branches, row.opened or 0, row.remaining or 0
        return cls(*place, row.task, row.state, *counts, row.tags, *fork)

    def key(self) -> dict[str, Any]:
        return {"_run": self.run, "_node": self.node.number, "_at": spell_at(self.at), "_task": self.task}

    def __str__(self) -> str:
        return f"run {self.run}: {self.node.label(self.at)}"


class Heir(NamedTuple):
    """A task that has ended a step, and would take on one of the next without a trip through a lane."""

    task: str
    accepts: Callable[[str], bool]  # by the job's name
    paced: Container[str]  # the jobs that it can't begin at once


def stored_results(connection: sa.Connection, run: str, node: Node, under: Indexes) -> Mapping[Indexes, Any]:
    prefix = spell_at(under)
    rows = connection.execute(
        _RESULTS, {"_run": run, "_node": node.number, "_at": prefix, "_last": prefix + "~"}
    )
    if node.kind in FORKS:
        return {read_at(at): branches for at, _, branches in rows}
    return {read_at(at): _values.load(text) for at, text, _ in rows if text is not None}


class Progress:
    """One transaction on one run."""

    def __init__(self, connection: sa.Connection, lanes: Lanes, run: sa.Row[Any], inputs: Inputs) -> None:
        self._connection, self._lanes, self._inputs = connection, lanes, inputs
        self._run: str = run.id
        self.state: str = run.state
        self._opener: str | None = run.opener
        self._allowance = BRANCHES_AT_ONCE
        self._heir: Heir | None = None
        self._surely_active = False
        self.inherited: Step | None = None
        self.enqueued = False
        self.changes: list[tuple[object, str]] = []  # to log once they are committed

    def begin(self) -> None:
        self._enter(self._inputs.plan.root, ())

    def succeed(self, step: Step, result: str, tags: Counter[Any], heir: Heir) -> bool:
        """Like `fail`, `retry` and `requeue`, returns False and changes nothing if the task lost the step."""
        ending = {"error": None, "finished_at": time.time(), "tags": _add_tags(step, tags)}
        if not self._write(step, StepState.SUCCEEDED, "", task=None, result=result, **ending):
            return False
        self._heir = heir
        if fork := self._leave(step.node, step.at):
            self._take_another_branch(fork)
        return True

    def fail(self, step: Step, error: BaseException, tags: Counter[Any] | None = None) -> bool:
        ending = {"error": _describe(error), "finished_at": time.time(), "tags": _add_tags(step, tags)}
        return self._write(step, StepState.FAILED, f": {error!r:.200}", task=None, **ending)

    def retry(self, step: Step, error: BaseException, tags: Counter[Any], wait: float, keep: bool) -> bool:
        """Try again in `wait` seconds: in the same task if `keep`, else in a new one."""
        record: dict[str, Any] = {
            "error": _describe(error),
            "failures": step.failures + 1,
            "tags": _add_tags(step, tags),
        }
        note = f" in {wait:.2f} s: {error!r:.200}"
        if keep and self.state == RunState.RUNNING:
            return self._write(step, StepState.RETRYING, note, **record)
        return self._queue(step, StepState.RETRYING, note, delay=wait, **record)

    def requeue(self, step: Step, delay: float = 0) -> bool:
        """Give the step to a new task, at the front of its lane."""
        return self._queue(step, StepState.QUEUED, delay=delay, first=True)

    def recover(self, task: str) -> Step | None:
        """The task is lost. Return the step that it held, if any."""
        if task == self._opener:
            self._replace_opener()
        row = self._connection.execute(HELD, {"_task": task}).first()
        if row is None:
            return None
        step = Step.of(row, self._inputs)
        crashes = step.crashes + (step.state == StepState.RUNNING)
        if crashes < MOST_CRASHES:
            self._queue(step, StepState.QUEUED, first=True, crashes=crashes)
        else:
            cause = f"its worker died while running it, {crashes} times; mend the cause and retry the run"
            self.fail(step, RuntimeError(cause))
        return step

    def open(self, task: str, count: int) -> None:
        """If `task` is the run's opener, open about `count` more branches."""
        if task == self._opener:
            self._allowance = max(count, BRANCHES_AT_ONCE)
            while self._allowance > 0 and (forks := self._opening()):
                self._open_further(Step.of(_chance.choice(forks), self._inputs))  # so that none is starved
            self._replace_opener()

    def cancel(self) -> bool:
        if self.state != RunState.RUNNING:
            return False
        self._set_state(RunState.CANCELLED)
        waiting = steps.update().where(steps.c.run == self._run, _state_in(WAITING))
        self._connection.execute(waiting.values(state=StepState.CANCELLED, task=None))
        return True

    def reopen(self) -> int:
        """Queue the failed and cancelled steps again, and return their number."""
        if self.state == RunState.SUCCEEDED:
            return 0
        self._set_state(RunState.RUNNING)
        rows = self._connection.execute(_STOPPED, {"_run": self._run}).all()
        for row in rows:
            step = Step.of(row, self._inputs)
            if step.node.kind in FORKS:
                self._leave_opening(step, error=None, finished_at=None)
            else:
                self._queue(step, StepState.QUEUED, failures=0, crashes=0, error=None, finished_at=None)
        return len(rows)

    def settle(self) -> None:
        """End the run, if nothing in it can go on. Call this last."""
        if self.state != RunState.RUNNING or self._surely_active:
            return
        if not self._connection.execute(_ACTIVE, {"_run": self._run}).first():
            stopped = self._connection.execute(_STOPPED.limit(1), {"_run": self._run}).first()
            self._set_state(RunState.FAILED if stopped else RunState.SUCCEEDED)

    def _enter(self, node: Node, at: Indexes) -> bool:
        """Start `node`. Return whether it is complete already, as an empty block is."""
        if node.kind in FORKS:
            return self._open(Step(self._run, self._inputs, node, at))
        if node.kind != "job":
            return all(self._enter(child, at) for child in node.children)
        self._allowance -= 1
        step = Step(self._run, self._inputs, node, at)
        if self._heir and self.state == RunState.RUNNING and self._heir.accepts(node.name):
            if node.name in self._heir.paced:
                self._write(step, state := StepState.QUEUED, task=self._heir.task)
            else:
                step.attempts, state = 1, StepState.RUNNING
                self._write(
                    step, state, ", attempt 1", task=self._heir.task, attempts=1, started_at=time.time()
                )
            step.task, step.state = self._heir.task, state
            self.inherited, self._heir = step, None
        else:
            self._queue(step, StepState.QUEUED)
        return False

    def _leave(self, node: Node, at: Indexes) -> Step | None:
        """`node` is complete: start what follows it, or return the fork that waits for other branches."""
        while parent := node.parent:
            at = at[: len(parent.eaches)]
            if parent.kind in FORKS:
                key = Step(self._run, self._inputs, parent, at).key()
                row = self._connection.execute(_BRANCH_DONE, key).one()
                if row.remaining:
                    return Step.of(row, self._inputs)
                self._connection.execute(_UPDATE, {**key, "state": StepState.SUCCEEDED})
            else:
                for position in range(node.position + 1, len(parent.children)):
                    if not self._enter(parent.children[position], at):
                        return None
            node = parent
        return None

    def _take_another_branch(self, fork: Step) -> None:
        """Open one in place of the one that ended: in the same fork, or else in the innermost."""
        if fork.state != OPENING:
            if not (forks := self._opening()):
                return
            fork = Step.of(max(forks, key=lambda row: row.node), self._inputs)
        self._allowance = 1
        self._open_further(fork)

    def _opening(self) -> Sequence[sa.Row[Any]]:
        """Some of the forks that are still opening. An ORDER BY would make SQLite scan the whole run."""
        return self._connection.execute(_OPENING, {"_run": self._run}).all()

    def _open_further(self, fork: Step) -> None:
        if self._open(fork):
            self._leave(fork.node, fork.at)

    def _open(self, fork: Step) -> bool:
        """Enter as many of the fork's branches as are allowed. Return whether the fork is complete."""
        if fork.branches is None:
            results = functools.partial(stored_results, self._connection, self._run)
            try:
                fork.branches = fork.remaining = self._inputs.branches(fork.node, fork.at, results)
            except GraphError as error:
                self.fail(fork, error)
                return False
        while fork.opened < fork.branches and self._allowance > 0:
            allowance = self._allowance
            fork.remaining -= self._enter(*fork.node.branch(fork.at, fork.opened))
            fork.opened += 1
            self._allowance = min(self._allowance, allowance - 1)
        counts: dict[str, Any] = {
            "branches": fork.branches,
            "opened": fork.opened,
            "remaining": fork.remaining,
        }
        if fork.opened == fork.branches:
            self._write(fork, OPEN if fork.remaining else StepState.SUCCEEDED, **counts)
        else:
            self._leave_opening(fork, **counts)
        return not fork.remaining

    def _leave_opening(self, fork: Step, **values: Any) -> None:
        self._write(fork, StepState.CANCELLED if self.state == RunState.CANCELLED else OPENING, **values)
        if self._opener is None:
            self._replace_opener()

    def _replace_opener(self) -> None:
        self._opener = self._enqueue(None) if self._opening() else None
        self._connection.execute(_UPDATE_RUN, {"_run": self._run, "opener": self._opener})

    def _enqueue(self, job: str | None, delay: float = 0, first: bool = False) -> str:
        self.enqueued = True
        return self._lanes.enqueue(self._connection, self._run, job, delay, first)

    def _queue(
        self, step: Step, state: str, note: str = "", *, delay: float = 0, first: bool = False, **values: Any
    ) -> bool:
        if self.state == RunState.CANCELLED:
            return self._write(step, StepState.CANCELLED, task=None, **values)
        task = self._enqueue(step.node.name, delay, first)
        return self._write(step, state, note, task=task, **values)

    def _write(self, step: Step, state: str, note: str = "", **values: Any) -> bool:
        values["state"] = state
        if step.state is None:
            values.update(run=self._run, node=step.node.number, at=spell_at(step.at))
            self._connection.execute(_INSERT, values)
        elif not self._connection.execute(
            UPDATE_HELD if step.task else _UPDATE, values | step.key()
        ).rowcount:
            return False
        self._surely_active |= state in ACTIVE and step.node.kind == "job"
        if step.node.kind == "job" or state == StepState.FAILED:
            self.changes.append((step, state + note))
        return True

    def _set_state(self, state: RunState) -> None:
        self.state = state
        finished_at = None if state == RunState.RUNNING else time.time()
        self._connection.execute(_UPDATE_RUN, {"_run": self._run, "state": state, "finished_at": finished_at})
        self.changes.append((f"run {self._run}", state))


def read_tags(text: str | None) -> Counter[Any]:
    pairs = _values.load(text) if text else ()
    return Counter({_hashable(tag): count for tag, count in pairs})


def _add_tags(step: Step, tags: Counter[Any] | None) -> str | None:
    if not tags:
        return step.tags
    total = read_tags(step.tags)
    total.update(tags)
    return _values.wrap(list(total.items()))


def _hashable(tag: Any) -> Any:
    return tuple(map(_hashable, tag)) if isinstance(tag, list) else tag


def _describe(error: BaseException) -> str:
    summary = "; ".join(line.strip() for line in traceback.format_exception_only(error))
    trace = "".join(traceback.format_exception(error))
    return _values.wrap({"summary": summary[:_LONGEST_ERROR], "traceback": trace[-_LONGEST_ERROR:]})
