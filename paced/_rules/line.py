"""First come, first served, over any number of budgets at once.

A waiter keeps one ticket until it starts, and every line is in ticket order, so the oldest waiter is first
wherever it stands and lines can't deadlock. A waiter stands only where it holds others up by at most one
start, so waiting for a slow key or a slow second rate blocks nobody else. Its keys come first: it waits for
them in no other line. But once it has been refused twice it keeps every place that it can, since two busy
budgets might otherwise never be open together. A place is held for `GRACE` past the time its waiter was due
back, so a stalled or dead waiter blocks nobody either.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import count

from paced._rules.budget import Budget
from paced._rules.quota import Quota

GRACE = 50_000_000
LEAST_WAIT = 1_000_000  # behind another waiter

Need = tuple[Budget, Quota, float, bool]  # ..., cost, whether the budget is a key's

tickets = count(1)


class Waiter:
    """Someone who wants a start. `wake` asks them to try again now; it must not block or take a lock."""

    __slots__ = ("budgets", "due", "for_key", "started", "ticket", "wake")

    def __init__(self, wake: Callable[[], object]) -> None:
        self.wake = wake
        self.ticket = 0  # none yet
        self.due = 0  # when they will try again unprompted
        self.budgets: list[Budget] = []  # in whose lines they stand
        self.for_key = False  # whether the last refusal came from a key's budget
        self.started = 0  # the time of the last start granted

    def call(self, now: int) -> None:
        self.due = min(self.due, now)
        self.wake()


Place = tuple[int, Waiter, float]  # ticket, ..., cost


def attempt(needs: Sequence[Need], waiter: Waiter | None, now: int, commit: bool = True) -> int:
    """Spend every need and return 0, or spend none and return when to try again.

    A refused `waiter` stands in line; with None, this only tries, and never passes anyone.
    """
    ticket = waiter.ticket if waiter else 0
    due, key_due, turns = 0, 0, []
    for budget, quota, cost, keyed in needs:
        turn = budget.admit(quota, now, cost, False)
        if budget.line:
            turn = _turn_in_line(budget, quota, ticket, turn, now)
        turns.append(turn)
        due = max(due, turn)
        if keyed:
            key_due = max(key_due, turn)
    if not due:
        if commit:
            for budget, quota, cost, _ in needs:
                budget.admit(quota, now, cost)
            if waiter:
                waiter.started = now
                leave(waiter, now)
    elif waiter:
        again, due = bool(ticket and waiter.due), key_due or due
        waiter.ticket = ticket or next(tickets)
        waiter.due, waiter.for_key = due, key_due > 0
        for (budget, quota, cost, keyed), turn in zip(needs, turns, strict=True):
            worth = max(cost, budget.owed) if again and quota.burst == 1 else cost
            if (keyed or again or not key_due) and due - max(turn, now) <= worth * quota.step:
                _join(budget, waiter, cost)
            elif budget in waiter.budgets:
                waiter.budgets.remove(budget)
                _step_out(budget, waiter, now)
    return due


def leave(waiter: Waiter, now: int) -> None:
    """Give up the ticket and every place."""
    stand_aside(waiter, now)
    waiter.ticket = 0


def stand_aside(waiter: Waiter, now: int) -> None:
    while waiter.budgets:
        _step_out(waiter.budgets.pop(), waiter, now)


def call_first(budget: Budget, now: int) -> None:
    """The budget may open sooner than its first waiter was told."""
    if budget.line:
        budget.line[0][1].call(now)


def _turn_in_line(budget: Budget, quota: Quota, ticket: int, turn: int, now: int) -> int:
    line = budget.line
    while line and line[0][0] != ticket and line[0][1].due + GRACE < now:
        del line[0]
        call_first(budget, now)
    ahead = bisect_left(line, (ticket,)) if ticket else len(line)
    if not ahead:
        return turn
    _, first, cost = line[0]
    estimate = max(first.due, now) + int(ahead * cost * budget.step(quota, now))
    if ahead == 1 and first.due <= now:  # look again when the first one's place would lapse
        return max(min(estimate, first.due + GRACE + 1), now + LEAST_WAIT)
    return max(estimate, now + LEAST_WAIT)


def _join(budget: Budget, waiter: Waiter, cost: float) -> None:
    line = budget.line
    at = bisect_left(line, (waiter.ticket,))
    if at == len(line) or line[at][1] is not waiter:
        line.insert(at, (waiter.ticket, waiter, cost))
    if budget not in waiter.budgets:
        waiter.budgets.append(budget)


def _step_out(budget: Budget, waiter: Waiter, now: int) -> None:
    line = budget.line
    at = bisect_left(line, (waiter.ticket,))
    if at < len(line) and line[at][1] is waiter:
        del line[at]
        if not at:
            call_first(budget, now)
