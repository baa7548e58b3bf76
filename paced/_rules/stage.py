"""One stage: which entry starts when, and which results are passed on. Callers hold the run's lock.

Entries go `inbox` -> `order` -> `out`, and `out` is the next stage's `inbox`. A stage takes in an entry only
while `order` and `out` together hold fewer than `buffer`; that is all the back-pressure there is.

A worker that asks gets an entry to run, or a verdict from `crew`. A start is committed last, when the
entry and the worker are in hand. Ordinary entries start straight from the inbox; the others wait in `lanes`.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sized
from functools import partial
from typing import Any

from paced._rules.crew import ASK, QUIT, Crew, Sleepers
from paced._rules.gates import Gates
from paced._rules.lanes import Lanes
from paced._rules.ledger import CARRIED, DROPPED, FAILED, FATAL, QUEUED, READY, RUNNING, SKIP, Entry, Ledger
from paced._rules.meter import Meter
from paced._rules.retry import Plan
from paced._rules.spec import Spec
from paced._rules.trace import Ending, Trace


class Shared:
    """What the stages of a run have in common."""

    def __init__(self, clock: Callable[[], int], ledger: Ledger, trace: Trace | None = None) -> None:
        self.clock, self.ledger, self.trace = clock, ledger, trace
        self.stages: list[Stage] = []
        self.consumers = Sleepers()  # wait for a result, or the end
        self.feeders = Sleepers()  # wait for room in the first stage, or for a good lot of results
        self.finishers = Sleepers()  # wait only for the end
        self.keep_going = False  # a failed item doesn't stop the run
        self.irregular = False  # some entry may reach the consumer in a state other than READY
        self.input_over = False  # nothing more will be put in the first inbox
        self.failure: Entry | None = None  # the first that halted the last halted stage


class Stage:
    __slots__ = (
        "asking", "buffer", "crew", "direct", "eager", "enter", "failed", "fed_to_fit", "gated", "gates",
        "halted", "hopeful", "inbox", "lanes", "low_water", "meter", "order", "ordered", "out", "passed",
        "plain", "position", "quitting", "retried", "running", "serial_by", "shared", "spec", "stalled",
        "started", "taker", "tidy", "turned_async", "unfinished",
    )  # fmt: skip

    def __init__(self, spec: Spec, shared: Shared, inbox: deque[Entry]) -> None:
        self.spec, self.shared, self.buffer, self.ordered = spec, shared, spec.buffer, spec.ordered
        self.inbox = inbox
        self.order: Any = deque() if spec.ordered else set()
        self.enter: Callable[[Entry], None] = getattr(self.order, "append" if spec.ordered else "add")
        self.out: deque[Entry] = deque()
        self.passed: Sized = self.out  # what counts against `buffer`, besides `order`
        self.crew = Crew()
        self.taker: Crew | Sleepers = shared.consumers
        self.position = len(shared.stages)
        if shared.stages:
            shared.stages[-1].taker = self.crew
        shared.stages.append(self)

        pace, serial = spec.pace, spec.serial_by is not None
        keyed = pace is not None and pace.keyed
        self.gates = Gates(spec, self.crew, shared.clock, shared.trace is not None)
        self.lanes = Lanes(serial, keyed and not (spec.kind == "flat_map" and spec.ordered))
        self.gated = pace is not None or self.gates.timed
        self.tidy = serial or self.gates.timed  # an attempt's end frees more than a worker
        self.eager = serial or keyed  # looks past entries that have to wait
        self.serial_by = spec.serial_by
        self.plain = not keyed and (pace is None or (pace.fixed is not None and not pace.slow))
        self.hopeful = pace is not None and not (serial or pace.slow or spec.kind == "flat_map")
        self.direct = self.plain  # ...and `lanes` is empty, so the inbox's first entry is next
        self.asking: Entry | None = None
        self.turned_async = False  # its work looked like a plain def, but returned an awaitable

        self.low_water = -1 if self.position else 0  # an inbox this short wakes the feeders
        self.fed_to_fit = False  # whoever fills the inbox has already counted it against `buffer`
        self.stalled = False  # someone waits for this stage to take from its inbox
        self.halted = False  # nothing more starts
        self.quitting = False  # ...and workers leave
        self.running = self.started = self.failed = self.retried = 0
        self.unfinished = 0  # attempts that failed for good, or were parked
        self.meter = Meter("starved", "slots", "rate", "full")

    # What workers call.

    def back(self, verdict: int) -> Entry | int:
        """A worker has done as `verdict` said, or has just been hired."""
        self.crew.back(verdict)
        step = self.turn()
        if type(step) is Entry:
            busy = self.inbox or self.lanes.ready or self.running >= self.spec.concurrency
            self.meter.switch("slots" if busy else "starved", self.shared.clock())
        return step

    def turn(self, done: Entry | None = None, value: Any = None, again: bool = True) -> Entry | int:
        """Record that `done` gave `value`, and start the next entry if one may start."""
        order = self.order
        if done is not None:
            self.running -= 1
            if self.tidy:
                self._tidy(done, "finished") if self.gated else self.lanes.finished(done)
            if value is SKIP:
                done.state = DROPPED
                self.release(done)
            else:
                done.value = value
                done.state = READY
                if not self.ordered:
                    self.release(done)
                elif order[0] is done:
                    self.out.append(done)
                    order.popleft()
                    if order and order[0].state <= DROPPED:
                        self.release(order[0])
                    elif self.taker.open:
                        self.taker.call()
            if not again:
                return QUIT

        inbox, crew = self.inbox, self.crew
        if (
            self.direct
            and inbox
            and not (entry := inbox[0]).state
            and (self.fed_to_fit or len(order) + len(self.passed) < self.buffer)
            and not self.halted
        ):
            if crew.short and len(inbox) > 1:
                return crew.hire_first()
            if self.serial_by is not None and (self.gated or not self.lanes.take_key(entry, self.serial_by)):
                return self._choose()
            if self.gated and (due := (gates := self.gates).admit(entry, gates.claim)):
                return self.rest("rate", due, gated=True)
            self.enter(entry)
            inbox.popleft()
            entry.state = RUNNING
            self.running += 1
            self.started += 1
            if self.stalled:
                self._unstall()
            if crew.open and inbox:
                crew.call()
            if len(inbox) <= self.low_water and self.shared.feeders.open:
                self.shared.feeders.call()
            return entry
        return self._choose()

    def fail(self, entry: Entry, error: BaseException, plan: Plan) -> None:
        """The running entry's attempt raised `error`."""
        self.running -= 1
        now = self.shared.clock()
        due = now + int(plan.wait * 1e9)
        if plan.throttled and not (self.spec.pace and self.spec.pace.keyed):
            self.gates.pause(due)
            self.gated = True
            if self.shared.trace:
                self.shared.trace.pauses.append((self.position, now, due))
        again = plan.again
        if again:
            try:  # afresh, since work may have settled the cost or changed the item
                entry.claim = self.gates.price(entry)
            except Exception as pricing_error:
                again, error = False, pricing_error
        self._tidy(entry, "retried" if again else "failed")
        if again:
            self.retried += 1
            entry.attempts += 1
            entry.state = QUEUED
            if self.plain or self.hopeful:
                entry.turn = self.retried - (1 << 62)  # it may have started without passing through `lanes`
            self.lanes.retry(entry, due)
            self.direct = False
        else:
            self.unfinished += 1
            self.reject(entry, error)

    def answered(self, due: int, again: bool = True) -> Entry | int:
        """The pace gave `due` for `asking`: 0 means that the start has been spent."""
        entry, pace, gates = self.asking, self.spec.pace, self.gates
        assert entry is not None and pace is not None
        self.asking = None
        self.crew.gate(False)
        if not due:
            entry.receipt = pace.receipt(gates.waiter)
            if again and not self.halted and not (gates.timed and gates.shut_until()):
                gates.occupy(entry)
                return self._start(entry)
            pace.refund(entry.claim, entry.receipt)
        elif gates.waiter.for_key:
            self._wait_for_key(entry, due)
            return self._choose() if again else QUIT
        self.lanes.put_back(entry)
        if not again:
            return QUIT
        return self.rest("rate", due, gated=True) if due and not self.halted else self._choose()

    # What the rest of the run calls.

    def held(self) -> int:
        return len(self.order) + len(self.passed)

    def hungry(self) -> bool:
        """Whether a slot is free and has nothing that it could start."""
        return (
            not (self.inbox or self.lanes.ready or self.crew.gated) and self.running < self.spec.concurrency
        )

    def drained(self) -> bool:
        """Whether it will pass on nothing more, unless more comes in."""
        return not self.running if self.halted else not (self.inbox or self.order)

    def make_room(self) -> None:
        """Something has been taken from `out`."""
        if self.crew.open and self.inbox:
            self.crew.call()
        if not self.position and self.shared.feeders.open:
            self.shared.feeders.call()

    def stall(self) -> None:
        """Have `make_room` called at the next chance. The consumer always calls it."""
        for after in self.shared.stages[self.position + 1 : self.position + 2]:
            after.stalled = True

    def halt(self) -> None:
        """Start nothing more. Needs no lock."""
        self.halted = True

    def leave_lines(self) -> None:
        """It has halted, so others who share its rates needn't wait behind it."""
        if pace := self.spec.pace:
            self.gates.leave()
            while self.lanes.later:
                if waiter := (entry := self.lanes.later.pop()[2]).waiter:
                    pace.leave(waiter)
                    entry.waiter = None

    def entries(self) -> Iterator[tuple[Entry, int]]:
        """What `order` and the inbox hold, oldest first, each with the number of the stage it is due at."""
        for entry in (
            self.order.copy() if self.ordered else sorted(self.order.copy(), key=lambda entry: entry.index)
        ):
            yield entry, self.position + (entry.state in (READY, DROPPED))
        for entry in tuple(self.inbox):
            yield entry, self.position

    # Passing on.

    def release(self, entry: Entry) -> None:
        """The entry has finished here. Pass on all that may now go."""
        order = self.order
        if self.ordered:
            while order and order[0].state <= DROPPED:
                self.pass_on(order[0])
                order.popleft()
        else:
            self.pass_on(entry)
            order.discard(entry)
        if self.taker.open and self.out:
            self.taker.call()

    def pass_on(self, entry: Entry) -> None:
        if entry.state != DROPPED:
            self.out.append(entry)
            return
        shared = self.shared
        shared.ledger.retire(entry)
        if shared.consumers.open and shared.ledger.owed:
            shared.consumers.call()

    def reject(self, entry: Entry, error: BaseException) -> None:
        """The entry, which is in `order`, has failed for good."""
        shared = self.shared
        self.failed += 1
        entry.error, entry.stage = error, self.position
        if shared.keep_going and isinstance(error, Exception):
            entry.state = FAILED
            shared.irregular = True
            self.release(entry)
            return
        entry.state = FATAL
        if shared.failure is None or shared.failure.stage < self.position:
            shared.failure = entry
        shared.input_over = True
        for stage in shared.stages[: self.position + 1]:
            stage.halt()
            if not stage.asking:
                stage.leave_lines()
        shared.feeders.call()

    def _tidy(self, entry: Entry, ending: Ending) -> None:
        if slots := self.gates.slots:
            slots.vacate(entry.slot)
            if trace := self.shared.trace:
                now = self.shared.clock()
                trace.attempts.append(
                    (self.position, entry.slot, entry.index, slots.began[entry.slot], now, ending)
                )
        if self.serial_by is not None and ending != "retried":
            self.lanes.finished(entry)

    # Starting, the long way.

    def _choose(self) -> Entry | int:
        lanes, inbox, crew, gates = self.lanes, self.inbox, self.crew, self.gates
        if lanes.later or lanes.poked:
            lanes.wake(self.shared.clock())
        while True:
            while inbox and (self.eager or not lanes.ready) and not self.halted and self.held() < self.buffer:
                if (entry := self._admit()) is None:
                    continue
                if self.hopeful and not (lanes.count or crew.short or gates.admit(entry, entry.claim)):
                    return self._run(entry)  # nobody is waiting, and it has no need to
                if (pace := gates.pace) and pace.keyed:
                    entry.lane = pace.lane(entry.claim)
                lanes.add(entry)
                self.direct = False
            if self.halted:
                if not self.asking:
                    self.leave_lines()
                return self.rest("starved")
            if self.asking:
                return self.rest("rate", gated=True)
            if not lanes.ready or self.must_wait(lanes.ready[0][1]):
                due = lanes.later[0][0] if lanes.later else 0
                return self.rest("full" if inbox else "rate" if due else "starved", due)
            if crew.short and (inbox or lanes.count > 1):
                return crew.hire_first()
            entry = lanes.pop()
            if not self.gated:
                return self._start(entry)
            if entry.waiter:
                gates.reclaim_waiter(entry)
            if gates.pace and not gates.claim:
                try:
                    gates.pace.check(entry.claim)  # the limit may have been lowered since it was priced
                except ValueError as error:
                    self._turn_away(entry, error)
                    continue
            due = gates.admit(entry, entry.claim)
            if due == ASK and crew.gated and crew.watch_until > self.shared.clock():
                due = crew.watch_until  # the answer is known
            if not due:
                return self._start(entry)
            if due == ASK:
                self.asking = entry
                crew.gate(True)
                return ASK
            if gates.slow or not (gates.waiter.ticket and gates.waiter.for_key):
                lanes.put_back(entry)
                return self.rest("rate", due, gated=True)
            self._wait_for_key(entry, due)

    def must_wait(self, entry: Entry) -> bool:
        """Whether this kind of stage has a reason of its own to hold back the next entry."""
        return False

    def take_in(self) -> Entry | None:
        """Move the inbox's first entry to `order`, and return it unless it is only passing through."""
        entry = self.inbox[0]
        self.enter(entry)
        self.inbox.popleft()
        if self.stalled:
            self._unstall()
        if len(self.inbox) <= self.low_water and self.shared.feeders.open:
            self.shared.feeders.call()
        if entry.state == READY or (entry.state == CARRIED and entry.stage == self.position):
            entry.state = QUEUED
            return entry
        self.release(entry)
        return None

    def _admit(self) -> Entry | None:
        """Take in an entry and work out its key and cost. Return it, if it is to run here."""
        if (entry := self.take_in()) is None:
            return None
        serial_by = self.serial_by
        try:
            if serial_by is not None:
                entry.serial_key = serial_by(entry)
                hash(entry.serial_key)
            entry.claim = self.gates.price(entry)
        except Exception as error:
            self.reject(entry, error)
            return None
        return entry

    def _turn_away(self, entry: Entry, error: Exception) -> None:
        self.gates.leave()
        self.lanes.started(entry)
        if self.serial_by is not None:
            self.lanes.finished(entry)
        self.reject(entry, error)

    def _wait_for_key(self, entry: Entry, due: int) -> None:
        self.gates.lend_waiter(entry, partial(self._poke, entry))
        self.lanes.defer(entry, due)

    def _poke(self, entry: Entry) -> None:
        self.lanes.poked.append(entry)
        self.gates.wake()

    def _start(self, entry: Entry) -> Entry:
        self.lanes.started(entry)
        if self.plain and not self.lanes.count:
            self.direct = True
        return self._run(entry)

    def _run(self, entry: Entry) -> Entry:
        entry.state = RUNNING
        self.running += 1
        self.started += 1
        if self.crew.open and (self.inbox or self.lanes.count):
            self.crew.call()
        return entry

    def _unstall(self) -> None:
        self.stalled = False
        self.shared.stages[self.position - 1].make_room()

    def rest(self, why: str, due: int = 0, gated: bool = False) -> int:
        """The worker can start nothing. Tell whoever can change that, or is waiting for the end."""
        if self.quitting:
            return QUIT
        shared = self.shared
        self.meter.switch(why, shared.clock())
        if why == "full":
            self.stall()
        if shared.input_over:
            self.tell_if_drained()
        elif not (self.position or gated):
            shared.feeders.call()
        self.rouse_consumer()
        verdict = self.crew.rest(due, gated)
        if why == "starved" and self.inbox and self.crew.open and not self.halted:
            self.crew.call()  # the source was read meanwhile, by a reader that saw nobody to call
        return verdict

    def rouse_consumer(self) -> None:
        """No more results are coming for now, so wake a consumer that dozes to let them gather."""
        if self.out and self.taker is self.shared.consumers:
            self.shared.feeders.call()

    def tell_if_drained(self) -> None:
        """Once the input is over, each drained stage tells the next, and the last tells the consumer."""
        for stage in self.shared.stages:
            if not stage.drained():
                if stage.position > self.position and stage.spec.kind == "batch" and stage.crew.open:
                    stage.crew.call()
                return
        self.shared.consumers.call()
        self.shared.finishers.call()
