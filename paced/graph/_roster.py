"""Which workers are alive, and what each can do.

A worker counts its heartbeats in its row. Another takes it for dead once it has itself watched that count
stand still for the worker's own `takeover` time. So no clocks are compared, and neither an outage of the
database nor a pause of the watcher makes a live worker look dead.
"""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from paced.graph import _values
from paced.graph._database import Database
from paced.graph._tables import workers


@dataclass
class Profile:
    joined: float
    takeover: float
    served: dict[
        str, tuple[int, int | None]
    ]  # for each job: how many tasks it would claim, and its concurrency
    known: list[str]  # also the jobs of queues that it doesn't serve


@dataclass
class Member:
    profile: Profile
    beats: int
    has_room: bool
    silence: float


class Roster:
    def __init__(self, database: Database, id: str, profile: Profile) -> None:
        self.id, self.profile = id, profile
        self.interval = min(profile.takeover / 5, 1.0)
        self.others: dict[str, Member] = {}  # replaced, never changed
        self._engine = database.engine
        self._beats = 0
        self._looked = time.monotonic()

    def beat(self, has_room: bool) -> None:
        self._beats += 1
        row = {"beats": self._beats, "has_room": has_room, "profile": _values.wrap(asdict(self.profile))}
        with self._engine.begin() as connection:
            if not connection.execute(workers.update().where(workers.c.id == self.id), row).rowcount:
                connection.execute(workers.insert(), {"id": self.id, **row})
            rows = connection.execute(sa.select(workers).where(workers.c.id != self.id)).all()
        now = time.monotonic()
        watched, self._looked = min(now - self._looked, 1.5 * self.interval), now
        others = {}
        for id, beats, room, profile in rows:
            before = self.others.get(id)
            silence = before.silence + watched if before and before.beats == beats else 0
            others[id] = Member(Profile(**_values.load(profile)), beats, room, silence)
        self.others = others

    def dead(self) -> set[str]:
        return {id for id, member in self.others.items() if member.silence >= member.profile.takeover}

    def present(self) -> set[str]:
        with self._engine.connect() as connection:
            return set(connection.scalars(sa.select(workers.c.id)))

    def remove(self, ids: Collection[str]) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers.delete().where(workers.c.id.in_(ids)))

    def others_have_room(self, job: str) -> bool:
        return any(
            member.has_room and job in member.profile.served and member.silence < 2 * self.interval
            for member in self.others.values()
        )

    def serves(self, job: str) -> bool:
        return any(job in profile.served for profile in self._profiles())

    def knows(self, job: str) -> bool:
        return any(job in profile.known for profile in self._profiles())

    def limits(self) -> dict[str, tuple[int, int | None]]:
        """For each job served here: how many tasks a worker may claim, and how many all may together.

        DBOS keeps one pair for all workers, so each must arrive at the same: the most that any would claim,
        and the concurrency that the newest code asks for.
        """
        limits = {}
        for job in list(self.profile.served):
            serving = [profile for profile in self._profiles() if job in profile.served]
            newest = max(serving, key=lambda profile: profile.joined)
            limits[job] = max(profile.served[job][0] for profile in serving), newest.served[job][1]
        return limits

    def _profiles(self) -> list[Profile]:
        return [self.profile, *(member.profile for member in self.others.values())]
