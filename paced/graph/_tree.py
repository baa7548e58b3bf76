"""A run as a tree of text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from paced.graph._status import RunStatus, StepStatus
from paced.graph._tables import StepState

BRANCHES_SHOWN = 10
_URGENCY = {StepState.FAILED: 0, StepState.RETRYING: 1, StepState.RUNNING: 2}


def tree(run: RunStatus, most: int | None = BRANCHES_SHOWN) -> str:
    """Of each `each`, `most` elements are shown: the failed and running ones first."""
    title = f"{run.name} ({run.graph})" if run.name else run.graph
    lines = [f"{title}  {run.state}  {took(run.started_at, run.finished_at)}  run {run.id}"]
    lines += _branches(run.tree, "", most)
    if run.tag_counts:
        lines.append("tags: " + ", ".join(f"{tag} {count:,}" for tag, count in run.tag_counts.items()))
    return "\n".join(map(printable, lines))


def took(started: datetime, finished: datetime | None) -> str:
    seconds = max(((finished or datetime.now(UTC)) - started).total_seconds(), 0)
    units = [(86_400, "d"), (3600, "h"), (60, "min"), (1, "s")]
    spelled = (f"{seconds / size:.1f} {unit}" for size, unit in units if seconds >= size)
    return next(spelled, f"{seconds * 1000:.0f} ms")


def tally(states: Iterable[StepState]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in Counter(states).most_common())


def printable(text: str) -> str:
    """Errors may hold anything, and must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _branches(block: StepStatus, indent: str, most: int | None) -> Iterator[str]:
    shown, hidden = list(block.children), []
    if block.kind == "each" and most is not None and len(shown) > most:
        shown.sort(key=lambda child: _URGENCY.get(child.state, len(_URGENCY)))
        shown, hidden = sorted(shown[:most], key=lambda child: child.indexes[-1] or 0), shown[most:]
    for position, child in enumerate(shown, 1):
        last = position == len(shown) and not hidden
        yield f"{indent}{'└─' if last else '├─'} {_line(child)}"
        yield from _branches(child, indent + ("   " if last else "│  "), most)
    if hidden:
        yield f"{indent}└─ and {len(hidden):,} more: {tally(child.state for child in hidden)}"


def _line(step: StepStatus) -> str:
    parts = [step.label, step.state]
    if step.started_at and (step.finished_at or step.state == StepState.RUNNING):
        parts.append(took(step.started_at, step.finished_at))
    if step.attempts > 1:
        parts.append(f"{step.attempts} attempts")
    if step.error:
        parts.append(" ".join(step.error.split())[:300])
    return "  ".join(parts)
