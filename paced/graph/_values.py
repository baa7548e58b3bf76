"""Values as they are stored: JSON in a versioned envelope."""

import json
import math
from typing import Any

VERSION = 1
DEEPEST = 100
LARGEST = 16 * 2**20  # bytes of JSON
_FITS = "use None, bool, int, float, str, list, or dict with str keys"


def dump(value: Any, what: str) -> str:
    """The text to store for a user's value. `what` names the value in errors."""
    check(value, what)
    text = wrap(value)
    if len(text) > LARGEST:
        raise _too_large(what)
    return text


def wrap(value: Any) -> str:
    return json.dumps({"version": VERSION, "value": value}, separators=(",", ":"))


def load(text: str) -> Any:
    stored = json.loads(text)
    if stored["version"] != VERSION:
        raise RuntimeError(f"a value is stored in format {stored['version']}, not {VERSION}; upgrade paced")
    return stored["value"]


def check(value: Any, what: str) -> None:
    """Refuse whatever JSON would reject or change, except that a tuple becomes a list."""
    path: list[Any] = []
    room = LARGEST

    def here() -> str:
        return what + (" at " + "".join(f"[{key!r:.40}]" for key in path) if path else "")

    def visit(part: Any) -> None:
        nonlocal room
        room -= len(part) + 2 if isinstance(part, str) else 2  # the least that it can take
        if room < 0:
            raise _too_large(what)
        if isinstance(part, dict | list | tuple):
            if len(path) == DEEPEST:
                raise too_deep(what)
            keyed = isinstance(part, dict)
            for key, inner in part.items() if isinstance(part, dict) else enumerate(part):
                if keyed and not isinstance(key, str):
                    raise TypeError(f"{here()} has the key {key!r:.80}, which JSON can't keep; use str keys")
                path.append(key)
                visit(inner)
                path.pop()
        elif isinstance(part, float):
            if not math.isfinite(part):
                raise ValueError(f"{here()} is {part!r}, which JSON can't keep; use None or a str")
        elif not (part is None or isinstance(part, str | int)):
            kind = type(part).__name__
            raise TypeError(f"{here()} is {part!r:.80}, of type {kind}, which JSON can't keep; {_FITS}")

    visit(value)


def too_deep(what: str) -> ValueError:
    return ValueError(f"{what} contains itself, or is nested over {DEEPEST} levels deep; flatten it")


def _too_large(what: str) -> ValueError:
    return ValueError(f"{what} is over {LARGEST >> 20} MiB as JSON; save it elsewhere and pass its address")
