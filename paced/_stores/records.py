"""The pacing rule, applied to stored records. No I/O: SQLite and PostgreSQL bring the rows and the time.

rule.lua does the same inside Redis. Change the two together; tests/stores/test_twin.py compares them.

A record starts with its format and the time it was written. If the clock has been set back since, the
record's times move back with it, so that nobody waits for the clock to catch up and nothing is forgiven.
"""

import struct
import sys
from array import array
from collections.abc import Mapping
from typing import TypeVar

from paced._rules import line
from paced._rules.budget import CATCH_UP, NEVER, Budget
from paced._rules.line import Waiter
from paced._rules.quota import Quota
from paced._stores import messages
from paced._stores.messages import FIGURES, FORMAT, Reply, Request, Step, Unusable, quota_of

SECOND = 1_000_000_000
HOLD = 10 * SECOND  # stricter figures stay in force for this long after their last use
KEEP = 86_400 * SECOND  # how long an unused rate's record waits to tell idle users of a `set`

Row = tuple[str, bytes, int]  # slot, record, when it may be deleted
Number = TypeVar("Number", int, float)

_STAMP = struct.Struct("<Bq")
_RATE = struct.Struct(f"<qqq{FIGURES.size}s{FIGURES.size}s")
_BUDGET = struct.Struct("<qqqqdddI")
_PLACE = struct.Struct("<qqd")


class FarWaiter(Waiter):
    __slots__ = ()

    def __init__(self, ticket: int, due: int = 0) -> None:
        super().__init__(tuple)
        self.ticket, self.due = ticket, due

    def call(self, now: int) -> None:
        """It can't be woken, so it stays due when it was told to come back."""


class StoredRate:
    """What all the budgets of one name have in common."""

    __slots__ = ("held_until", "in_force", "paused_until", "set_at", "set_to")

    def __init__(self) -> None:
        self.held_until = self.paused_until = self.set_at = NEVER
        self.in_force = self.set_to = bytes(FIGURES.size)

    def load(self, body: bytes, back: int) -> None:
        *times, self.in_force, self.set_to = _RATE.unpack(body)
        self.held_until, self.paused_until, self.set_at = (time - back for time in times)

    def dump(self) -> bytes:
        return _RATE.pack(self.held_until, self.paused_until, self.set_at, self.in_force, self.set_to)

    def agree(self, step: Step, now: int) -> bytes:
        """Decide which figures are in force, and return the sender's own."""
        if step.kind == messages.SET:
            self.set_at, self.set_to, self.held_until = now - step.age, step.figures, NEVER
        own = self.set_to if self.set_at >= now - step.age else step.figures
        if own == self.in_force:
            if self.held_until < now + HOLD:
                self.held_until = now + HOLD + SECOND
        elif self.held_until < now or _strictness(own) >= _strictness(self.in_force):
            self.in_force, self.held_until = own, now + HOLD + SECOND
        return own

    def expires(self) -> int:
        return max(self.held_until, self.paused_until) + KEEP


class StoredBudget(Budget):
    __slots__ = ("quota",)

    quota: Quota

    def load(self, body: bytes, back: int) -> None:
        *times, self.owed, self.used, self.share, entries = _BUDGET.unpack_from(body)
        self.anchor, self.paused_until, self.merge_until, self.cut_at = (time - back for time in times)
        costs_at = _BUDGET.size + 8 * entries
        line_at = costs_at + 8 * entries
        self.times = _little_endian(array("q", body[_BUDGET.size : costs_at]))
        self.costs = _little_endian(array("d", body[costs_at:line_at]))
        if back:
            self.times = [time - back for time in self.times]
        for ticket, due, cost in _PLACE.iter_unpack(body[line_at:]):
            self.line.append((ticket, FarWaiter(ticket, due - back), cost))

    def dump(self) -> bytes:
        times = self.anchor, self.paused_until, self.merge_until, self.cut_at
        head = _BUDGET.pack(*times, self.owed, self.used, self.share, len(self.times))
        log = _little_endian(array("q", self.times)), _little_endian(array("d", self.costs))
        places = [_PLACE.pack(ticket, waiter.due, cost) for ticket, waiter, cost in self.line]
        return b"".join([head, *log, *places])

    def follow(self, rate: StoredRate, now: int) -> None:
        """Catch up with what was done to the whole rate."""
        self.quota = quota = quota_of(rate.in_force)
        if self.merge_until > now + quota.grain:
            self.merge_until = NEVER
        if rate.paused_until > NEVER:
            self.pause(quota, now, rate.paused_until)

    def seat(self, waiter: Waiter) -> None:
        """If the waiter's ticket is in this line, make that place the waiter's."""
        for at, (ticket, _, cost) in enumerate(self.line):
            if ticket == waiter.ticket:
                self.line[at] = ticket, waiter, cost
                waiter.budgets.append(self)

    def covers(self, waiter: Waiter, cost: float, now: int) -> bool:
        """Whether the waiter and all those ahead of it could start now, so that their order is moot."""
        quota, ahead = self.quota, self._cost_ahead(waiter)
        late = min(now - self._planned(quota, now), CATCH_UP)
        on_time = (
            not self.line
            or self.line[0][0] >= waiter.ticket
            or (ahead + cost) * self.step(quota, now) <= late
        )
        return on_time and not self.admit(quota, now, ahead + cost, False)

    def soonest(self, waiter: Waiter, cost: float, now: int) -> int | None:
        """The earliest turn of a waiter behind others, since nobody can tell it when they have gone."""
        if self not in waiter.budgets or self.line[0][1] is waiter:
            return None
        quota, ahead = self.quota, self._cost_ahead(waiter)
        spacing = int(max(ahead - max(quota.burst - cost, 0), 0) * self.step(quota, now))
        first = self.admit(quota, now, self.line[0][2], False)
        return max(max(self._planned(quota, now), now) + spacing, first, now + line.LEAST_WAIT)

    def expires(self, now: int) -> int:
        quota = self.quota
        ends = [now, self._planned(quota, now), *(waiter.due for _, waiter, _ in self.line)]
        if self.times:
            ends.append(self.times[-1] + quota.window)
        if self.share < 1:
            ends.append(self.cut_at + int(1000 * self._beat(quota)))
        return min(max(ends) + SECOND, -NEVER)

    def _cost_ahead(self, waiter: Waiter) -> float:
        return sum(cost for ticket, _, cost in self.line if ticket < waiter.ticket)


Record = TypeVar("Record", StoredRate, StoredBudget)


def slots(request: Request) -> list[str]:
    """The rows that `apply` needs."""
    return list({slot for step in request.steps for slot in (step.rate, step.budget)})


def apply(request: Request, rows: Mapping[str, bytes], now: int) -> tuple[Reply, list[Row]]:
    """Return the reply, and the rows to write."""
    rates: dict[str, StoredRate] = {}
    budgets: dict[str, StoredBudget] = {}
    charges: list[tuple[StoredBudget, Step]] = []
    news = []
    for step in request.steps:
        rate = rates.get(step.rate) or rates.setdefault(step.rate, _read(StoredRate(), step.rate, rows, now))
        own = rate.agree(step, now)
        if step.kind == messages.PAUSE_ALL:
            rate.paused_until = max(rate.paused_until, now + int(step.amount))
        if step.budget not in budgets:
            budgets[step.budget] = _read(StoredBudget(), step.budget, rows, now)
        budget = budgets[step.budget]
        budget.follow(rate, now)
        if step.kind <= messages.KEYED_CHARGE:
            if not step.figures == own == rate.in_force:
                news.append((len(charges), own, rate.in_force))
            charges.append((budget, step))
        else:
            _adjust(budget, step, now)
    reply = Reply(now, *_attempt(charges, request, now), news)
    stamp = _STAMP.pack(FORMAT, now)
    changed = []
    for slot, record in (rates | budgets).items():
        body = record.dump()
        if body != rows.get(slot, b"")[_STAMP.size :]:
            expires = record.expires() if isinstance(record, StoredRate) else record.expires(now)
            changed.append((slot, stamp + body, expires))
    return reply, changed


def _adjust(budget: StoredBudget, step: Step, now: int) -> None:
    if step.kind == messages.SETTLE:
        budget.settle(budget.quota, now, step.mark, step.amount)
    elif step.kind == messages.PAUSE:
        budget.pause(budget.quota, now, now + int(step.amount))
    elif step.kind == messages.THROTTLE:
        budget.throttle(budget.quota, now, step.mark, now + int(step.amount))
    elif step.kind == messages.LEAVE:
        waiter = FarWaiter(step.mark)
        budget.seat(waiter)
        line.leave(waiter, now)


def _attempt(charges: list[tuple[StoredBudget, Step]], request: Request, now: int) -> tuple[int, int, bool]:
    needs = [(each, each.quota, step.amount, step.kind == messages.KEYED_CHARGE) for each, step in charges]
    if request.ticket == messages.NO_WAITER:
        due = line.attempt(needs, None, now)
        return due and min(due - now, request.longest_sleep), 0, False
    last = max((budget.line[-1][0] for budget, _ in charges if budget.line), default=0)
    ticket = request.ticket or max(now // 1000, last + 1)  # in order of arrival, in every line
    waiter = FarWaiter(ticket, due=now if request.ticket else 0)
    for budget, _ in charges:
        budget.seat(waiter)
    # At thousands a second, waiting for each sleeper ahead to come back would leave the quota unused.
    if last and all(budget.covers(waiter, step.amount, now) for budget, step in charges):
        for budget, step in charges:
            budget.admit(budget.quota, now, step.amount)
        line.leave(waiter, now)
        return 0, 0, False
    if not (due := line.attempt(needs, waiter, now)):
        return 0, 0, False
    for budget, step in charges:
        due = min(due, budget.soonest(waiter, step.amount, now) or due)
    waiter.due = min(due, now + request.longest_sleep)
    return waiter.due - now, waiter.ticket, waiter.for_key


def _read(record: Record, slot: str, rows: Mapping[str, bytes], now: int) -> Record:
    if stored := rows.get(slot):
        if stored[0] != FORMAT:
            raise messages.other_format(slot, stored[0])
        try:
            record.load(stored[_STAMP.size :], back=max(_STAMP.unpack_from(stored)[1] - now, 0))
        except (struct.error, ValueError):
            raise Unusable(f"the record of {slot} is damaged; delete its row from paced_rates") from None
    return record


def _strictness(figures: bytes) -> tuple[float, ...]:
    quota = quota_of(figures)
    return quota.step, -quota.room, -quota.burst, quota.adaptive


def _little_endian(numbers: "array[Number]") -> "array[Number]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


class Sweeps:
    """When to delete expired rows: often enough to keep up with the writes, and a few at a time."""

    ROWS = 500

    def __init__(self) -> None:
        self._written, self._last = 0, NEVER

    def due(self, written: int, now: int) -> bool:
        self._written += written
        if self._written < self.ROWS // 5 and abs(now - self._last) < SECOND:
            return False
        self._written, self._last = 0, now
        return True
