"""DBOS's queues, seen from outside its workflows.

Each job has a queue of its own, a *lane*, so a worker takes only jobs that it has the code for, and DBOS
can enforce a job's concurrency. A *task* is one DBOS workflow. It carries nothing but its id: the ledger
says which step it holds, and a task that holds none ends at once. Runs' openers share one more lane.
"""

import uuid
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from paced.graph._database import DBOS_SCHEMA, Database

APPLICATION = "paced"
VERSION = "paced-graph-1"  # DBOS's own version is a hash of the code, which would strand runs at each deploy
WORKFLOW = "paced.graph.task"
FORKS_LANE = "forks"
BATCH = 500
_NEVER = 10 * 365 * 86_400.0  # DBOS polls a lane only when the worker wakes it


class WaitingTask(NamedTuple):
    id: str
    since: float


def lane_of_job(name: str) -> str:
    return f"job:{name}"


def job_of_lane(lane: str) -> str | None:
    return None if lane == FORKS_LANE else lane.removeprefix("job:")


def run_of(task: str) -> str:
    return task.partition("/")[0]


class Lanes:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        self._client = DBOSClient(
            system_database_engine=database.engine,
            dbos_system_schema=DBOS_SCHEMA,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )
        # DBOS has no call for the three questions below, so they read its documented system tables. The
        # redundant IN lets SQLite use the partial index.
        schema = "" if database.is_sqlite else f"{DBOS_SCHEMA}."
        in_flight = f"FROM {schema}workflow_status WHERE status IN ('ENQUEUED', 'PENDING')"
        self._registered_with_work = sa.text(
            f"SELECT name FROM {schema}queues AS q WHERE (SELECT 1 {in_flight} AND status = 'ENQUEUED' "
            "AND queue_name = q.name ORDER BY priority, created_at LIMIT 1) = 1"
        )
        self._all_with_work = sa.text(f"SELECT DISTINCT queue_name {in_flight} AND status = 'ENQUEUED'")
        self._holders = sa.text(
            f"SELECT DISTINCT executor_id FROM {schema}workflow_status WHERE status = 'PENDING'"
        )

    def enqueue(self, connection: sa.Connection, run: str, job: str | None, delay: float, first: bool) -> str:
        """Within the caller's transaction, add a task for a step of `job`, or an opener. Return its id."""
        task = f"{run}/{uuid.uuid4().hex}"
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": task,
            "app_version": VERSION,
            "queue_name": FORKS_LANE if job is None else lane_of_job(job),
            "priority": 1 if first else 2,
        }
        if delay:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(connection, options, task, options["queue_name"])
        return task

    def register(self, lane: str, per_worker: int, in_all: int | None) -> None:
        self._client.register_queue(
            lane,
            worker_concurrency=min(per_worker, in_all or per_worker),
            global_concurrency=in_all,
            polling_interval_sec=_NEVER,
        )

    def with_work(self, *, unregistered_too: bool = False) -> Sequence[str]:
        return self._column(self._all_with_work if unregistered_too else self._registered_with_work)

    def holders(self) -> Sequence[str]:
        """The workers that have claimed tasks."""
        return self._column(self._holders)

    def held_by(self, workers: Collection[str]) -> list[str]:
        return self._ids("PENDING", list(workers)) if workers else []

    def broken(self) -> list[str]:
        """Tasks that ended with an exception, and so may still hold a step."""
        return self._ids("ERROR")

    def waiting_in(self, lane: str) -> list[WaitingTask]:
        found = self._client.list_workflows(
            queue_name=lane, status="ENQUEUED", limit=BATCH, load_input=False, load_output=False
        )
        return [WaitingTask(each.workflow_id, (each.created_at or 0) / 1000) for each in found]

    def discard(self, tasks: list[str]) -> None:
        if tasks:
            self._client.delete_workflows(tasks)

    def discard_finished(self) -> bool:
        """Delete a batch of finished tasks. Return whether there may be more."""
        self.discard(tasks := self._ids("SUCCESS"))
        return len(tasks) == BATCH

    def _ids(self, status: str, workers: list[str] | None = None) -> list[str]:
        found = self._client.list_workflows(
            status=status, executor_id=workers, limit=BATCH, load_input=False, load_output=False
        )
        return [each.workflow_id for each in found]

    def _column(self, query: sa.TextClause) -> Sequence[str]:
        with self._engine.connect() as connection:
            return connection.scalars(query).all()
