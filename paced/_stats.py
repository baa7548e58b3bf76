"""A snapshot of a run, and what is holding it back."""

from dataclasses import dataclass
from operator import length_hint
from typing import Literal

from paced import _clock
from paced._engine.outlet import Outlet
from paced._rules.stage import Stage

Limit = Literal["rate", "slots", "source", "consumer"]


@dataclass(frozen=True)
class StageStats:
    """One stage. `started` counts attempts. Its "source" is the stage before, and its "consumer" the next."""

    name: str
    started: int
    finished: int
    failed: int
    retried: int
    running: int
    waiting: int
    rate: float
    limited_by: Limit


@dataclass(frozen=True)
class Stats:
    """The whole run. In a pipeline, `started` and `rate` are the first stage's and `finished` the last's.

    `rate` is starts a second since the run began. `limited_by` weighs the last 20 seconds or so; "rate"
    includes `work_ms`, pauses and backoff. `bottleneck` is a stage's name, "source" or "consumer".
    """

    pulled: int
    yielded: int
    started: int
    finished: int
    failed: int
    retried: int
    running: int
    waiting: int
    elapsed: float
    rate: float
    limited_by: Limit
    bottleneck: str
    stages: tuple[StageStats, ...]


def snapshot(outlet: Outlet) -> Stats:
    """Takes no lock, so that work and signal handlers can call it."""
    run = outlet.run
    now = run.ended or _clock.now()
    elapsed = (now - run.began) / _clock.SECOND if run.began else 0.0
    shares = [stage.meter.shares(now) for stage in run.stages]
    reading = 1.0 if run.source.pushed else run.source.meter.shares(now)["reading"]
    source = min(reading, shares[0]["starved"])
    consumer = min(outlet.meter.shares(now)["away"], shares[-1]["starved"] + shares[-1]["full"])

    busiest = max(range(len(shares)), key=lambda at: shares[at]["slots"] + shares[at]["rate"])
    own = shares[busiest]
    limit: Limit = "rate" if own["rate"] > own["slots"] else "slots"
    if max(source, consumer) > max(own["slots"] + own["rate"], 0.25):
        limit = "source" if source > consumer else "consumer"

    stages = tuple(
        _stage(stage, elapsed, limit if len(shares) == 1 else _LIMITS[max(share, key=share.__getitem__)])
        for stage, share in zip(run.stages, shares, strict=True)
    )
    return Stats(
        pulled=run.source.pulled,
        yielded=run.yielded + len(run.granted) - length_hint(run.untaken),
        started=stages[0].started,
        finished=stages[-1].finished,
        failed=sum(stage.failed for stage in stages),
        retried=sum(stage.retried for stage in stages),
        running=sum(stage.running for stage in stages),
        waiting=sum(stage.waiting for stage in stages),
        elapsed=elapsed,
        rate=stages[0].rate,
        limited_by=limit,
        bottleneck=limit if limit in ("source", "consumer") else stages[busiest].name,
        stages=stages,
    )


_LIMITS: dict[str, Limit] = {"starved": "source", "full": "consumer", "slots": "slots", "rate": "rate"}


def _stage(stage: Stage, elapsed: float, limit: Limit) -> StageStats:
    started, running = stage.started, stage.running
    return StageStats(
        name=stage.spec.name,
        started=started,
        finished=max(started - running - stage.retried - stage.unfinished, 0),
        failed=stage.failed,
        retried=stage.retried,
        running=running,
        waiting=len(stage.inbox) + stage.lanes.count,
        rate=max(started - 1, 0) / elapsed if elapsed else 0.0,
        limited_by=limit,
    )
