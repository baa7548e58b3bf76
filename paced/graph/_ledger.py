"""The record of runs and their steps."""

import functools
import logging
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from paced.graph import _values
from paced.graph._database import Database
from paced.graph._inputs import Inputs
from paced.graph._lanes import Lanes, run_of
from paced.graph._plan import Indexes, Node, Plan
from paced.graph._progress import HELD, UPDATE_HELD, Progress, Step, stored_results
from paced.graph._tables import STEP_COLUMNS, RunNotFound, RunState, StepState, inputs, runs, steps

T = TypeVar("T")
log = logging.getLogger("paced.graph")

_RUNS_KEPT = 64  # in memory
_THE_RUN = runs.c.id == sa.bindparam("_run")
_RUN = sa.select(runs).where(_THE_RUN)
_LOCK = (
    runs.update().where(_THE_RUN).values(name=runs.c.name).returning(runs.c.id, runs.c.state, runs.c.opener)
)  # SQLite locks no reads
_BEGIN = UPDATE_HELD.values(
    state=StepState.RUNNING,
    attempts=sa.bindparam("_attempts"),
    started_at=sa.func.coalesce(steps.c.started_at, sa.bindparam("_now")),
)


class Ledger:
    """`on_enqueue` is called after each commit that added tasks."""

    def __init__(self, database: Database, on_enqueue: Callable[[], None] = lambda: None) -> None:
        self.lanes = Lanes(database)
        self.on_enqueue = on_enqueue
        self.inputs = functools.lru_cache(_RUNS_KEPT)(self._load_inputs)
        self._engine = database.engine

    def create(self, graph: str, name: str | None, given: Inputs, arguments: str) -> sa.Row[Any]:
        run = secrets.token_hex(8)
        plan = given.plan.dump()
        row = {"id": run, "name": name, "graph": graph, "state": RunState.RUNNING, "started_at": time.time()}
        with self._engine.begin() as connection:
            created = connection.execute(runs.insert().returning(runs), row).one()
            connection.execute(inputs.insert(), {"run": run, "plan": plan, "arguments": arguments})
            progress = Progress(connection, self.lanes, created, given)
            progress.begin()
            progress.settle()
        log.debug("run %s: started, of graph %s", run, graph)
        self._announce(progress)
        return created

    def change(self, run: str, action: Callable[[Progress], T]) -> T:
        """Apply `action` to the run, atomically and alone."""
        given = self.inputs(run)
        try:
            with self._engine.begin() as connection:
                row = connection.execute(_LOCK, {"_run": run}).first()
                if row is None:
                    raise RunNotFound(run)
                progress = Progress(connection, self.lanes, row, given)
                answer = action(progress)
                progress.settle()
        except sa.exc.SQLAlchemyError:
            self.inputs.cache_clear()  # they may have kept a list from a result that wasn't committed
            raise
        self._announce(progress)
        return answer

    def held_by(self, task: str) -> Step | None:
        rows = self._read(HELD, _task=task)
        try:
            return Step.of(rows[0], self.inputs(run_of(task))) if rows else None
        except RunNotFound:
            return None

    def begin(self, step: Step) -> bool:
        """Mark the start of an attempt, unless the task has lost the step."""
        with self._engine.begin() as connection:
            values = {**step.key(), "_attempts": step.attempts + 1, "_now": time.time()}
            held = connection.execute(_BEGIN, values).rowcount
        if held:
            step.state, step.attempts = StepState.RUNNING, step.attempts + 1
            log.debug("%s: running, attempt %d", step, step.attempts)
        return bool(held)

    def results(self, run: str, node: Node, under: Indexes) -> Mapping[Indexes, Any]:
        with self._engine.connect() as connection:
            return stored_results(connection, run, node, under)

    def run(self, run: str) -> sa.Row[Any]:
        rows = self._read(_RUN, _run=run)
        if not rows:
            raise RunNotFound(run)
        return rows[0]

    def steps(self, run: str) -> Sequence[sa.Row[Any]]:
        return self._read(sa.select(*STEP_COLUMNS).where(steps.c.run == run))

    def latest(self, limit: int | None, **equal: str | None) -> Sequence[sa.Row[Any]]:
        wanted = {column: value for column, value in equal.items() if value is not None}
        return self._read(sa.select(runs).filter_by(**wanted).order_by(runs.c.started_at.desc()).limit(limit))

    def delete_old(self, graphs: Collection[str], retention: float | None, expiry: float | None) -> bool:
        """Delete some runs that are past their time. Return whether there were any."""
        now, deleted = time.time(), False
        ages = [runs.c.finished_at < now - retention] if retention else []
        ages += [runs.c.finished_at.is_(None) & (runs.c.started_at < now - expiry)] if expiry else []
        for too_old in ages:
            for row in self._read(sa.select(runs).where(too_old, runs.c.graph.in_(graphs)).limit(100)):
                if self.delete(row.id, too_old):  # asked again, since it may have been retried meanwhile
                    deleted = True
                    if row.finished_at is None:
                        log.warning("run %s of graph %s expired unfinished", row.id, row.graph)
        return deleted

    def delete(self, run: str, *only_if: sa.ColumnElement[bool]) -> bool:
        with self._engine.begin() as connection:
            if not connection.execute(runs.delete().where(runs.c.id == run, *only_if)).rowcount:
                return False
            for table in (steps, inputs):
                connection.execute(table.delete().where(table.c.run == run))
        log.debug("run %s: deleted", run)
        return True

    def _load_inputs(self, run: str) -> Inputs:
        rows = self._read(sa.select(inputs).where(inputs.c.run == run))
        if not rows:
            raise RunNotFound(run)
        return Inputs(Plan.load(rows[0].plan), _values.load(rows[0].arguments))

    def _read(self, query: sa.Executable, **values: str) -> Sequence[sa.Row[Any]]:
        with self._engine.connect() as connection:
            return connection.execute(query, values).all()

    def _announce(self, progress: Progress) -> None:
        for subject, change in progress.changes:
            log.log(logging.INFO if change.startswith("failed") else logging.DEBUG, "%s: %s", subject, change)
        if progress.enqueued:
            self.on_enqueue()
