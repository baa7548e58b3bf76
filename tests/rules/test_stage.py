"""A stage and its workers, simulated on a made-up clock: any latencies, oversleeps, failures and stop."""

import heapq
from collections import deque
from itertools import count, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from paced._rules import line
from paced._rules.budget import Budget
from paced._rules.crew import HIRE, IDLE, QUIT
from paced._rules.ledger import Entry, Ledger, new_entry
from paced._rules.quota import Quota
from paced._rules.retry import Plan
from paced._rules.spec import Spec
from paced._rules.stage import Shared, Stage
from tests.pairings import most_in_window

MS = 10**6
WINDOW = 100 * MS


class Pace:
    """A rate, for each of `keys` keys, on the simulation's clock."""

    slow, limiters = False, ()

    def __init__(self, world, limit, keys):
        self.world, self.keys, self.keyed = world, keys, keys > 1
        self.needs = [[(Budget(), Quota(limit, WINDOW, margin=0), 1, self.keyed)] for _ in range(keys)]
        self.fixed = None if self.keyed else self.needs[0]

    def price(self, item):
        return self.needs[item % self.keys]

    def check(self, claim):
        pass

    def lane(self, claim):
        return id(claim)

    def attempt(self, claim, waiter):
        return line.attempt(claim, waiter, self.world.now)

    def leave(self, waiter):
        line.leave(waiter, self.world.now)


class World:
    """The driver, the workers and the consumer."""

    def __init__(self, items, oversleeps, limit, keys, keep_going, **options):
        self.now, self.events, self.numbers = 10**9, [], count()
        self.items, self.oversleeps = items, deque(oversleeps)
        self.starts, self.yielded, self.running = [], [], set()
        self.alarm = None
        shared = Shared(lambda: self.now, Ledger(False))
        shared.keep_going = keep_going
        spec = Spec("map", "work", pace=limit and Pace(self, limit, keys), **options)
        self.stage = Stage(spec, shared, deque(new_entry(n, n, n) for n in range(len(items))))
        self.stage.crew.muster(self, spec.concurrency)
        self.stage.gates.wake_with(self.ring_watcher)

    def at(self, when, action):
        self.oversleeps.rotate()
        heapq.heappush(self.events, (when + self.oversleeps[0], next(self.numbers), action))

    def hire(self):
        self.at(self.now, lambda: self.follow(self.stage.back(HIRE)))

    def ring_idle(self):
        self.at(self.now, lambda: self.follow(self.stage.back(IDLE)))

    def ring_watcher(self, when=None):
        def wake(alarm=self.alarm):
            if alarm is not None and alarm is self.alarm:
                self.alarm = None
                self.follow(self.stage.back(alarm[0]))

        self.at(when or self.now, wake)

    def follow(self, step):
        if type(step) is Entry:
            self.starts.append((self.now, step.item, getattr(step, "slot", 0)))
            self.running.add(step.item)
            assert len(self.running) <= self.stage.spec.concurrency
            if serial_by := self.stage.spec.serial_by:
                assert sum(n % 3 == serial_by(step) for n in self.running) == 1
            self.at(self.now + self.items[step.item][0], lambda: self.finish(step))
        elif step == HIRE:
            self.hire()
            self.hire()
        elif step > 0:
            self.alarm = [step]
            self.ring_watcher(step)
        else:
            assert step in (IDLE, QUIT)

    def finish(self, entry):
        self.running.remove(entry.item)
        if entry.attempts < self.items[entry.item][1]:
            self.stage.fail(
                entry, ValueError(), Plan(entry.attempts < 2, 0.02, throttled=entry.item % 4 == 0)
            )
            self.follow(self.stage.turn())
        else:
            self.follow(self.stage.turn(entry, entry.item))

    def run(self, stop_after):
        stage = self.stage
        stage.crew.call()
        while self.events:
            when, _, action = heapq.heappop(self.events)
            self.now = max(self.now, when)
            action()
            assert stage.held() <= stage.buffer
            while stage.out and not stage.quitting:
                self.yielded.append(stage.out.popleft().item)
                stage.make_room()
                stage.quitting = len(self.yielded) == stop_after
                stage.halted |= stage.quitting


times = st.sampled_from([0, 0, MS // 10, MS, 12 * MS, 70 * MS, 900 * MS])


@settings(max_examples=500)
@given(
    items=st.lists(st.tuples(times, st.sampled_from([0] * 8 + [1, 2, 3])), min_size=1, max_size=40),
    oversleeps=st.lists(times, min_size=1, max_size=7),
    limit=st.none() | st.integers(1, 12),
    keys=st.sampled_from([1, 1, 4]),
    keep_going=st.booleans(),
    stop_after=st.none() | st.integers(1, 40),
    concurrency=st.integers(1, 6),
    buffer=st.integers(1, 20),
    work_ns=st.sampled_from([0, 60 * MS]),
    stagger=st.booleans(),
    ordered=st.booleans(),
    serial_by=st.sampled_from([None, lambda entry: entry.item % 3]),
)
def test_the_limits_hold_and_every_item_is_accounted_for(stop_after, **arguments):
    world = World(**arguments)
    world.run(stop_after)
    stage, spec, everything = world.stage, world.stage.spec, list(range(len(world.items)))

    left = [entry.item for entry in stage.out] + [entry.item for entry, _ in stage.entries()]
    assert sorted(world.yielded + left) == everything
    if not stage.halted:
        assert left == []
    if spec.ordered:
        assert world.yielded == everything[: len(world.yielded)]

    for key in range(keys := arguments["keys"]) if spec.pace else ():
        starts = [when for when, item, _ in world.starts if item % keys == key]
        assert most_in_window(starts, WINDOW) <= arguments["limit"]
    for slot in range(spec.concurrency) if spec.work_ns else ():
        starts = [when for when, _, used in world.starts if used == slot]
        assert all(b - a >= spec.work_ns for a, b in pairwise(starts))
    assert all(slot < spec.concurrency for _, _, slot in world.starts)
    if spec.stagger:
        assert all(b[0] - a[0] >= spec.work_ns / spec.concurrency for a, b in pairwise(world.starts))
    for key in range(3) if spec.serial_by else ():
        started = [item for _, item, _ in world.starts if item % 3 == key]
        assert started == sorted(started)
