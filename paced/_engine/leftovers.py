"""Turning the entries that a run still holds into outcomes, or into the start of another run."""

from collections.abc import Iterable, Sequence
from typing import Any

from paced._outcome import Outcome, State
from paced._rules.ledger import CARRIED, DROPPED, FAILED, FATAL, RUNNING, SKIP, Entry, origins
from paced._rules.spec import Spec

Held = tuple[Entry, int]  # ..., the number of the stage it is due at; one past the last means the consumer

_GRAVITY = [State.FINISHED, State.NOT_STARTED, State.UNKNOWN, State.FAILED]


def success(entry: Entry) -> Outcome[Any, Any]:
    outcome = Outcome(entry.index, entry.item, entry.value, None, State.FINISHED)
    if entry.parents and len(sources := origins(entry)) > 1:
        outcome._batched = tuple(source.item for source in sources)
    return outcome


def failure(entry: Entry, source: Entry, specs: Sequence[Spec]) -> Outcome[Any, Any]:
    return Outcome(
        source.index, source.item, None, entry.error, State.FAILED, specs[entry.stage].name, entry.value
    )


def outcomes(held: Iterable[Held], owed: Iterable[Entry], specs: Sequence[Spec]) -> list[Outcome[Any, Any]]:
    """One for each source item, in the source's order, with the gravest state of all that came of it."""
    fans_out = any(spec.kind == "flat_map" for spec in specs)
    found: dict[int, Outcome[Any, Any]] = {}
    results: dict[int, list[Any]] = {}
    for entry, stage in held:
        for source in origins(entry):
            outcome = _outcome(entry, stage, source, specs)
            if fans_out and outcome.ok:
                outcome.value = results.setdefault(source.index, [])
                if entry.state != DROPPED:
                    outcome.value.append(entry.value)
            known = found.setdefault(source.index, outcome)
            if _GRAVITY.index(outcome.state) > _GRAVITY.index(known.state):
                found[source.index] = outcome
    for source in owed:  # failures that the source has yet to take over
        found[source.index] = Outcome(source.index, source.item, None, source.fault, State.FAILED)
    return [found[index] for index in sorted(found)]


def _outcome(entry: Entry, stage: int, source: Entry, specs: Sequence[Spec]) -> Outcome[Any, Any]:
    if entry.state in (FAILED, FATAL):
        return failure(entry, source, specs)
    if entry.state == DROPPED or stage == len(specs):
        return Outcome(
            source.index, source.item, SKIP if entry.state == DROPPED else entry.value, None, State.FINISHED
        )
    state = State.UNKNOWN if entry.state == RUNNING else State.NOT_STARTED
    return Outcome(source.index, source.item, None, None, state, specs[stage].name, entry.value)


def carry(entry: Entry, stage: int) -> None:
    """Make the entry ready to ride through a new run, in its place, to the stage where it left off."""
    if entry.state in (FAILED, FATAL, RUNNING):
        entry.rest = None  # a generator that raised or was abandoned starts over
    if entry.rest is None:
        entry.emitted = 0
    entry.stage, entry.state = stage, CARRIED
    entry.error = entry.kept = entry.waiter = None
    entry.attempts = entry.due = 0
    entry.leads_lane = False
