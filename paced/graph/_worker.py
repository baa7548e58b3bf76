"""A process's worker: its slots, and the threads that keep it fed, visible and tidy."""

import concurrent.futures.thread  # noqa: F401 - its exit hook must be registered before the one below
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from paced.graph import _upkeep
from paced.graph._coroutines import JobLoop
from paced.graph._database import OUTAGES, Database, full_url
from paced.graph._job import Job
from paced.graph._lanes import FORKS_LANE, job_of_lane, lane_of_job
from paced.graph._ledger import Ledger
from paced.graph._pacing import SharedPace
from paced.graph._roster import Profile, Roster
from paced.graph._runtime import Runtime
from paced.graph._slots import Slots
from paced.graph._task import Task, Workplace

log = logging.getLogger("paced.graph")

QUICKEST_LOOK = 0.002  # seconds between looks for work
SLOWEST_LOOK = {"sqlite": 0.05, "postgresql": 0.12}  # what an idle worker can afford
OPEN_BEHIND_BACKLOG, OPEN_WHEN_FULL = 0.25, 1.0  # seconds between opening forks further
SWEEP_EVERY = 2.0
KEYED_CLAIMS = 64  # steps that wait for one key must leave room for those of others
_open: set["Worker"] = set()


@dataclass(frozen=True)
class Settings:
    slots: int
    queues: Collection[str] | None
    takeover: float
    retention: float | None
    expiry: float | None


class Worker:
    def __init__(
        self, url: sa.URL, graphs: Collection[str], jobs: Collection[Job[..., Any]], settings: Settings
    ) -> None:
        self._url, self._graphs, self._settings = url, graphs, settings
        self._id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self._pid = os.getpid()
        self._bell, self._closing, self._drained = threading.Event(), threading.Event(), threading.Event()
        self._tasks = 0
        self._backlog = False
        self._opened = 0.0  # when forks were last told to open further
        self._tasks_changed = threading.Condition()
        self._limits: dict[str, tuple[int, int | None]] = {}
        self._threads: list[threading.Thread] = []
        with ExitStack() as undo:
            database = undo.enter_context(closing(Database(url, hurried=True)))
            own_line = undo.enter_context(closing(Database(url, hurried=True)))  # so steps delay no heartbeat
            self._ledger = Ledger(database, self.look_for_work)
            self._roster = Roster(own_line, self._id, Profile(time.time(), settings.takeover, {}, []))
            undo.callback(self._try, lambda: self._roster.remove([self._id]))
            self._runtime = Runtime(self._perform)
            undo.callback(self._runtime.close, patience=5)
            self._place = Workplace(
                self._ledger,
                Slots(settings.slots),
                undo.enter_context(closing(JobLoop())),
                self._closing,
                jobs={},
                paces={},
                others_have_room=self._roster.others_have_room,
                others_wait=lambda: self._backlog or self._place.slots.has_line,
                on_room=self.look_for_work,
            )
            for job in jobs:
                self._learn(job)
            self._ledger.lanes.register(FORKS_LANE, per_worker=4, in_all=None)
            self._beat()
            self._runtime.launch(database, self._id)
            self._undo = undo.pop_all()
        self._start("feed", self._feed)
        self._start("beat", lambda: self._repeat(self._beat, self._roster.interval, self._drained))
        self._start("watch", lambda: self._repeat(self._watch, self._roster.interval, self._closing))
        self._start("sweep", lambda: self._repeat(self._sweep, SWEEP_EVERY, self._closing))
        _open.add(self)
        log.info("worker %s serves %s", self._id, ", ".join(self._place.jobs))

    def look_for_work(self) -> None:
        self._bell.set()

    def close(self) -> None:
        """Let running steps end, and leave the rest to other workers. If interrupted, call it again."""
        if os.getpid() != self._pid:  # a forked child has none of the threads
            return
        if threading.current_thread() in self._runtime.threads:
            raise RuntimeError("a job can't close its own Engine, which waits for it; close it from outside")
        self._closing.set()
        self._bell.set()
        with self._tasks_changed:
            self._tasks_changed.wait_for(lambda: not self._tasks)
        self._drained.set()
        for thread in self._threads:
            thread.join()
        _open.discard(self)
        self._undo.close()

    def _learn(self, job: Job[..., Any]) -> None:
        profile, queues = self._roster.profile, self._settings.queues
        if queues is None or job.queue in queues:
            claims = self._settings.slots
            if job._rates:
                shared = self._place.paces[job.name] = SharedPace(job._rates, full_url(self._url))
                claims = max(claims, KEYED_CLAIMS) if shared.pace.keyed else claims
            self._place.jobs[job.name] = job
            profile.served = {**profile.served, job.name: (claims, job.concurrency)}
        profile.known = [*profile.known, job.name]

    def _perform(self, task: str, lane: str) -> None:
        with self._tasks_changed:
            self._tasks += 1
        try:
            Task(task, lane, self._place).run()
        finally:
            self._bell.set()
            with self._tasks_changed:
                self._tasks -= 1
                self._tasks_changed.notify_all()

    def _feed(self) -> None:
        """Look often just after anything has happened, and ever more seldom while nothing does."""
        pause, longest = QUICKEST_LOOK, SLOWEST_LOOK[self._url.drivername]
        while not self._closing.is_set():
            self._bell.clear()
            if not self._place.slots.has_line and not self._try(self._wake_lanes):
                self._closing.wait(1)
            time.sleep(QUICKEST_LOOK)
            pause = QUICKEST_LOOK if self._bell.wait(pause) else min(2 * pause, longest)

    def _wake_lanes(self) -> None:
        lanes = {job_of_lane(lane): lane for lane in self._ledger.lanes.with_work()}
        has_room, now = self._place.slots.has_room, time.monotonic()
        jobs = [job for job in lanes if job is not None and job in self._limits]
        for job in jobs:
            if has_room or not self._roster.others_have_room(job):
                self._runtime.wake(lanes[job])
        self._backlog = bool(jobs)
        # A branch that ends opens the next more cheaply, so forks hurry only if a slot would stay empty.
        pause = OPEN_WHEN_FULL if not has_room else OPEN_BEHIND_BACKLOG if jobs else 0
        if FORKS_LANE in lanes.values() and now - self._opened >= pause:
            self._opened = now
            self._runtime.wake(FORKS_LANE)

    def _beat(self) -> None:
        self._roster.beat(has_room=self._place.slots.has_room and not self._closing.is_set())
        for job, limits in self._roster.limits().items():
            if self._limits.get(job) != limits:
                self._ledger.lanes.register(lane_of_job(job), *limits)
                self._limits[job] = limits

    def _watch(self) -> None:
        dead = self._roster.dead()
        holders = set(self._ledger.lanes.holders()) - {self._id}
        if unknown := holders - self._roster.others.keys():
            dead |= unknown - self._roster.present()  # a worker's row is older than its claims
        _upkeep.take_over(self._ledger, dead)
        if dead:
            self._roster.remove(dead)

    def _sweep(self) -> None:
        _upkeep.mind_strays(self._ledger, self._roster, self._graphs, self._learn)
        ages = self._settings.retention, self._settings.expiry
        while not self._closing.is_set() and (
            self._ledger.delete_old(self._graphs, *ages) | self._ledger.lanes.discard_finished()
        ):
            self._closing.wait(0.01)

    def _start(self, name: str, target: Callable[[], None]) -> None:
        self._threads.append(
            thread := threading.Thread(target=target, name=f"paced-graph-{name}", daemon=True)
        )
        thread.start()

    def _repeat(self, chore: Callable[[], None], interval: float, until: threading.Event) -> None:
        while not until.wait(interval):
            self._try(chore)

    def _try(self, chore: Callable[[], None]) -> bool:
        try:
            chore()
            return True
        except OUTAGES as error:
            log.warning("worker %s can't reach the database: %s", self._id, getattr(error, "orig", error))
        except Exception:
            log.exception("worker %s failed at a chore, and will try it again", self._id)
        return False


def _close_at_exit() -> None:
    for worker in list(_open):
        worker.close()


# Unlike atexit's, these hooks run before Python waits for DBOS's threads, which may be waiting for a rate.
threading._register_atexit(_close_at_exit)  # type: ignore[attr-defined]
