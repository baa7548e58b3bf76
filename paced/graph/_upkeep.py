"""What keeps runs from being stranded: taking over from dead workers, and minding jobs that are gone."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from paced.graph._job import Job, defined
from paced.graph._lanes import WaitingTask, job_of_lane, run_of
from paced.graph._ledger import Ledger
from paced.graph._progress import Progress
from paced.graph._roster import Roster
from paced.graph._tables import RunNotFound

log = logging.getLogger("paced.graph")

DEPLOY_SECONDS = 600  # how long a run that is newer than a worker waits for workers with newer code


def take_over(ledger: Ledger, gone: Collection[str]) -> None:
    """Give new tasks to the steps that these workers held, and to those whose tasks broke.

    DBOS's own recovery would keep each task's id, and so let a worker that was only paused go on with it.
    """
    while tasks := ledger.lanes.held_by(gone) + ledger.lanes.broken():
        for task in tasks:
            with suppress(RunNotFound):
                if step := ledger.change(run_of(task), partial(Progress.recover, task=task)):
                    log.warning("%s: taken over from a lost worker", step)
        ledger.lanes.discard(tasks)


def mind_strays(
    ledger: Ledger, roster: Roster, graphs: Collection[str], adopt: Callable[[Job[..., Any]], None]
) -> None:
    """Deal with steps of these graphs whose job no live worker has, as after a deploy."""
    for lane in ledger.lanes.with_work(unregistered_too=True):
        name = job_of_lane(lane)
        if name is None or name in roster.profile.known or roster.serves(name):
            continue
        spent = []
        for task in ledger.lanes.waiting_in(lane):
            with suppress(RunNotFound):
                step = ledger.held_by(task.id)
                if step is None:
                    spent.append(task.id)
                elif (run := ledger.run(step.run)).graph in graphs:
                    if job := defined(name):
                        adopt(job)
                        break
                    if not roster.knows(name) and _waited_enough(roster, run.started_at, task):
                        cause = f'no worker has the job "{name}" any more; define it again, and retry the run'
                        ledger.change(step.run, partial(Progress.fail, step=step, error=LookupError(cause)))
        ledger.lanes.discard(spent)


def _waited_enough(roster: Roster, run_started: float, task: WaitingTask) -> bool:
    joined, now = roster.profile.joined, time.time()
    if now - joined < roster.profile.takeover:  # other workers may be starting too
        return False
    return run_started < joined or now - task.since > DEPLOY_SECONDS
