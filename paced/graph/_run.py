"""A handle on one run."""

import asyncio
import functools
import math
import time
from collections.abc import Generator, Iterator
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from paced import _checks
from paced.graph._database import OUTAGES
from paced.graph._job import Job
from paced.graph._ledger import Ledger
from paced.graph._mermaid import flowchart
from paced.graph._progress import Progress
from paced.graph._status import RunStatus, moment, snapshot
from paced.graph._tables import RunState

_FAILURES_NAMED = 5


class RunFailed(Exception):
    """Some steps failed, and everything that didn't depend on them has ended. `status` has the details."""

    def __init__(self, status: RunStatus) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        failures = self.status.failures
        named = [f"{step.label}: {step.error:.500}" for step in failures[:_FAILURES_NAMED]]
        if len(failures) > _FAILURES_NAMED:
            named.append(f"and {len(failures) - _FAILURES_NAMED:,} more")
        return f"run {self.status.id} of {self.status.graph} failed: {'; '.join(named)}"


class RunCancelled(Exception):
    """The run was cancelled. `status` has the details."""

    def __init__(self, status: RunStatus) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"run {self.status.id} of {self.status.graph} was cancelled"


class Run:
    """One run of a graph, from `Engine.start`, `get` or `list`. Its state is read afresh each time."""

    def __init__(self, ledger: Ledger, row: sa.Row[Any]) -> None:
        self._ledger = ledger
        self.id: str = row.id
        self.name: str | None = row.name
        self.graph: str = row.graph
        self.started_at: datetime = moment(row.started_at)

    @property
    def state(self) -> RunState:
        return RunState(self._ledger.run(self.id).state)

    @property
    def finished_at(self) -> datetime | None:
        seconds = self._ledger.run(self.id).finished_at
        return None if seconds is None else moment(seconds)

    def status(self) -> RunStatus:
        """Each step's state, attempts, times and error, and the run's tags."""
        return snapshot(self._ledger.run(self.id), self._ledger.inputs(self.id), self._ledger.steps(self.id))

    def wait(self, timeout: float | timedelta | None = None) -> Any:
        """Return the graph's result once the run has succeeded; `await run` does the same.

        Raises RunFailed, RunCancelled, or, after `timeout` seconds, TimeoutError; the run then goes on.
        """
        for pause in self._pauses(timeout):
            time.sleep(pause)
        return self._outcome()

    def __await__(self) -> Generator[Any, None, Any]:
        async def wait() -> Any:
            pauses = self._pauses(None)
            while pause := await asyncio.to_thread(next, pauses, 0):
                await asyncio.sleep(pause)
            return await asyncio.to_thread(self._outcome)

        return wait().__await__()

    def results(self, job: Job[..., Any] | str) -> list[Any]:
        """What the job's steps that have succeeded so far returned, in reading order."""
        name = job.name if isinstance(job, Job) else job
        nodes = [n for n in self._ledger.inputs(self.id).plan.nodes if n.kind == "job" and n.name == name]
        if not nodes:
            raise ValueError(f"run {self.id} of {self.graph} has no job {name!r}; name one of its steps")
        found = {node.number: self._ledger.results(self.id, node, ()) for node in nodes}
        places = [(found.get(step._node, {}), step.indexes) for step in self.status().steps]
        return [results[at] for results, at in places if at in results]  # type: ignore[index]

    def cancel(self) -> bool:
        """Start no more steps. Running `def` jobs finish, and `async def` jobs are cancelled.

        Returns False if the run had already ended.
        """
        return self._ledger.change(self.id, Progress.cancel)

    def retry(self) -> "Run":
        """Run the failed and cancelled steps again, and then what they held up. Returns this run."""
        self._ledger.change(self.id, Progress.reopen)
        return self

    def delete(self) -> None:
        """Forget the run now. If it hasn't ended, no more of its steps start."""
        self._ledger.delete(self.id)

    def mermaid(self) -> str:
        """A Mermaid flowchart, with the state of each step."""
        return flowchart(self._ledger.inputs(self.id).plan, self.status())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.graph}>"

    def _pauses(self, timeout: float | timedelta | None) -> Iterator[float]:
        """How long to sleep between looks, until the run has ended."""
        patience = math.inf if timeout is None else _checks.seconds("timeout", timeout, zero=True)
        began = time.monotonic()
        while True:
            outage = None
            try:
                if self.state != RunState.RUNNING:
                    return
            except OUTAGES as error:
                outage = error
            waited = time.monotonic() - began
            if waited >= patience:
                raise TimeoutError(f"run {self.id} hasn't ended within timeout={patience:g} s") from outage
            yield min(0.002 + waited / 50, 0.2, patience - waited)

    def _outcome(self) -> Any:
        state = self.state
        if state != RunState.SUCCEEDED:
            raise (RunCancelled if state == RunState.CANCELLED else RunFailed)(self.status())
        inputs = self._ledger.inputs(self.id)
        return inputs.result(inputs.plan.root, (), functools.partial(self._ledger.results, self.id))
