"""What a worker does with one task: run its step, and then any quick steps that follow."""

import contextlib
import functools
import inspect
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from paced import StoreError, counting
from paced.graph import _values
from paced.graph._coroutines import Abandoned, JobLoop
from paced.graph._database import OUTAGES
from paced.graph._job import Job
from paced.graph._lanes import job_of_lane, run_of
from paced.graph._ledger import Ledger
from paced.graph._pacing import SharedPace, Turn
from paced.graph._progress import Heir, Progress, Step
from paced.graph._slots import Slots
from paced.graph._tables import RunNotFound, RunState, StepState

T = TypeVar("T")
log = logging.getLogger("paced.graph")

TIME_SLICE = 0.25  # an older task takes on no more steps while others wait
LOOK_UP_EVERY = 0.2  # while waiting: at the worker's closing, at other workers' room, at cancellation
LONGEST_NAP = 0.5  # a longer backoff waits in DBOS, which has no thread waiting but is up to a second late
LONGEST_WAIT_FOR_KEY = 1.5  # likewise, so that other keys' steps can be claimed
LONGEST_WAIT_FOR_RATE = 1.0  # between asking again


@dataclass
class Workplace:
    """What the tasks of one worker share."""

    ledger: Ledger
    slots: Slots
    loop: JobLoop
    closing: threading.Event
    jobs: dict[str, Job[..., Any]]  # those that it serves
    paces: dict[str, SharedPace]
    others_have_room: Callable[[str], bool]  # for a job of that name
    others_wait: Callable[[], bool]  # for this worker
    on_room: Callable[[], None]


class _HandBack(Exception):
    """The step should wait in its lane, not here."""

    def __init__(self, delay: float = 0) -> None:
        self.delay = delay


class _Lost(Exception):
    """The task no longer holds the step."""


class Task:
    def __init__(self, id: str, lane: str, place: Workplace) -> None:
        self._id, self._run, self._own_job = id, run_of(id), job_of_lane(lane)
        self._place, self._ledger = place, place.ledger
        self._has_slot = False
        self._born = time.monotonic()

    def run(self) -> None:
        try:
            if self._own_job is None:
                self._change(lambda progress: progress.open(self._id, self._place.slots.count))
                return
            step = self._look_up()
            while step:
                try:
                    step = self._attempt(step)
                except _HandBack as reason:
                    assert step is not None
                    self._change(functools.partial(Progress.requeue, step=step, delay=reason.delay))
                    return
                except _Lost:  # or a commit succeeded whose answer was lost, and the task holds the next
                    step = self._look_up()
        except RunNotFound:
            log.debug("run %s was deleted while it had steps in flight", self._run)
        finally:
            self._release_slot()

    def _attempt(self, step: Step) -> Step | None:
        """Return the step to attempt next."""
        name = step.node.name
        job, pace = self._place.jobs.get(name), self._place.paces.get(name)
        if job is None:
            raise _HandBack
        try:
            results = functools.partial(self._ledger.results, self._run)
            args, kwargs = self._persist(lambda: step.inputs.call(step.node, step.at, results))
            turn = pace.turn(args, kwargs) if pace else None
        except OUTAGES:
            raise
        except Exception as error:
            self._record(functools.partial(Progress.fail, step=step, error=error))
            return None
        if turn:
            self._begin_at_pace(step, turn)
        elif step.state != StepState.RUNNING:  # else it came with the slot from the step before
            self._take_slot(name)
            self._begin(step)

        with counting() as tags:
            try:
                with turn.spending() if turn else contextlib.nullcontext():
                    value = job.function(*args, **kwargs)
                    if inspect.isawaitable(value):
                        value = self._place.loop.finish(value, self._is_unwanted, LOOK_UP_EVERY)
                job.retry.check(value)
            except Abandoned:
                raise _HandBack from None
            except BaseException as error:
                return self._after_failure(step, job, turn, error, _storable(tags))
        return self._after_success(step, value, _storable(tags))

    def _after_success(self, step: Step, value: Any, tags: Counter[Any]) -> Step | None:
        try:
            result = _values.dump(value, f"the result of {step.node.name}")
        except (TypeError, ValueError) as error:
            self._record(functools.partial(Progress.fail, step=step, error=error, tags=tags))
            return None
        heir = Heir(self._id, self._accepts, self._place.paces)
        return self._record(lambda progress: progress.succeed(step, result, tags, heir)).inherited

    def _after_failure(
        self, step: Step, job: Job[..., Any], turn: Turn | None, error: BaseException, tags: Counter[Any]
    ) -> Step | None:
        plan = None
        try:
            if isinstance(error, Exception):
                plan = job.retry.plan(error, step.failures + 1)
        except Exception as fault:  # in the user's predicate
            error = fault
        if plan and plan.throttled and turn:
            turn.throttle(plan.wait)
        if not (plan and plan.again):
            if plan and plan.note:
                error.add_note(plan.note)
            self._record(lambda progress: progress.fail(step, error, tags))
            return None
        wait = plan.wait
        self._record(lambda progress: progress.retry(step, error, tags, wait, keep=wait <= LONGEST_NAP))
        if wait > LONGEST_NAP:
            return None
        self._release_slot()
        time.sleep(wait)
        return self._look_up()

    def _accepts(self, name: str) -> bool:
        place, jobs = self._place, self._place.jobs
        if name not in jobs or place.closing.is_set():
            return False
        if name != self._own_job:
            # DBOS counts a job's concurrency by its lane's tasks, and a wait for a rate would clog this lane.
            limited = name in place.paces or jobs[name].concurrency or jobs[self._own_job or name].concurrency
            if limited:
                return False
        if place.slots.urgently_wanted and name not in place.paces:  # a rate would go unused
            return False
        return time.monotonic() - self._born < TIME_SLICE or not place.others_wait()

    def _begin(self, step: Step) -> None:
        if not self._persist(lambda: self._ledger.begin(step)):
            raise _Lost

    def _begin_at_pace(self, step: Step, turn: Turn) -> None:
        """Commit to the start last, with the slot in hand, but hold no slot while waiting for it."""
        begun = False
        looked = time.monotonic()
        try:
            while True:
                if not self._place.slots.has_room:
                    turn.leave()  # other workers shouldn't wait for this one's slots
                self._take_slot(step.node.name)
                if self._persist(turn.take):
                    if not begun:
                        try:
                            self._begin(step)
                        except _Lost:
                            turn.give_back()
                            raise
                    if begun or turn.keep_if_fresh():
                        return
                    begun = True
                    continue
                self._release_slot()
                if delay := turn.postponement(LONGEST_WAIT_FOR_KEY):
                    raise _HandBack(delay)
                turn.wait(LONGEST_WAIT_FOR_RATE)
                if time.monotonic() - looked > LOOK_UP_EVERY:
                    looked = time.monotonic()
                    if self._is_unwanted():
                        raise _HandBack
        finally:
            turn.leave()

    def _take_slot(self, job: str) -> None:
        place = self._place
        if not self._has_slot and not place.closing.is_set():
            self._has_slot = place.slots.take(
                lambda: place.closing.is_set() or place.others_have_room(job),
                LOOK_UP_EVERY,
                urgent=job in place.paces,
            )
        if not self._has_slot or place.closing.is_set():
            raise _HandBack

    def _release_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._place.slots.release()
            self._place.on_room()

    def _is_unwanted(self) -> bool:
        try:
            return bool(self._ledger.run(self._run).state == RunState.CANCELLED)
        except RunNotFound:
            return True
        except OUTAGES:
            return False

    def _look_up(self) -> Step | None:
        return self._persist(lambda: self._ledger.held_by(self._id))

    def _record(self, action: Callable[[Progress], bool]) -> Progress:
        held, progress = self._change(lambda progress: (action(progress), progress))
        if not held:
            raise _Lost
        return progress

    def _change(self, action: Callable[[Progress], T]) -> T:
        return self._persist(lambda: self._ledger.change(self._run, action))

    def _persist(self, operation: Callable[[], T]) -> T:
        """Wait out an outage. A closing worker doesn't, and leaves the step to be taken over."""
        wait = 0.02
        while True:
            try:
                return operation()
            except (*OUTAGES, StoreError) as error:
                if self._place.closing.is_set() and wait >= 1:
                    raise
                log.warning("run %s waits for the database: %s", self._run, getattr(error, "orig", error))
                time.sleep(wait)
                wait = min(2 * wait, 2)


def _storable(tags: Counter[Any]) -> Counter[Any]:
    """Tags that JSON can't keep are kept by their text."""
    kept: Counter[Any] = Counter()
    for tag, count in tags.items():
        try:
            _values.check(tag, "a tag")
        except (TypeError, ValueError):
            tag = str(tag)
        kept.update({tag: int(count) if isinstance(count, Integral) else float(count)})
    return kept
