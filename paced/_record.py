"""The record of a run, as users see it."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from paced._clock import SECOND
from paced._engine.run import Run
from paced._rules.spec import Spec
from paced._rules.trace import Ending

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Attempt(NamedTuple):
    """Times are in seconds since the run began."""

    slot: int
    item_index: int
    began: float
    ended: float
    ending: Ending


@dataclass(frozen=True)
class StageRecord:
    name: str
    work_ms: float
    limit: float | None
    """Starts a second: the tightest of `work_ms` and the rates that are neither weighted nor per key."""
    attempts: list[Attempt]
    pauses: list[tuple[float, float]]
    """From and until, for each throttle."""


@dataclass(frozen=True)
class Record:
    """The latest attempts and pauses of each stage that has work."""

    stages: list[StageRecord]

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw it, with a lane for each slot, and save it to `path` if given. Needs the `plot` extra."""
        from paced._plot import draw

        figure = draw(self)
        if path is not None:
            figure.savefig(path)
        return figure


def snapshot(run: Run) -> Record:
    trace = run.shared.trace
    if trace is None:
        raise RuntimeError("nothing was recorded; make the stream or pipeline with record=True")

    def seconds(time: int) -> float:
        return (time - run.began) / SECOND

    stages = [StageRecord(spec.name, spec.work_ns / 1e6, _limit(spec), [], []) for spec in run.specs]
    for stage, slot, index, began, ended, ending in sorted(trace.attempts.copy(), key=lambda each: each[3]):
        stages[stage].attempts.append(Attempt(slot, index, seconds(began), seconds(ended), ending))
    for stage, began, until in trace.pauses.copy():
        stages[stage].pauses.append((seconds(began), seconds(until)))
    return Record([stage for stage, spec in zip(stages, run.specs, strict=True) if spec.kind != "batch"])


def _limit(spec: Spec) -> float | None:
    limits = [spec.concurrency * SECOND / spec.work_ns] if spec.work_ns else []
    for account, cost_of, key_of, _ in spec.pace.terms if spec.pace else ():
        if not (cost_of or key_of):
            limits.append(account.quota.limit * SECOND / account.quota.period)
    return min(limits, default=None)
