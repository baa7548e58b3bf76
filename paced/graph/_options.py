"""Checks of the names and durations that users give."""

import re
from datetime import timedelta
from typing import Any

from paced import _checks

LONGEST_NAME = 200
Duration = float | timedelta | str

_UNITS = {"seconds": "s sec secs", "minutes": "m min mins", "hours": "h hr hrs", "days": "d", "weeks": "w"}
_SPELLINGS = {word: unit for unit, short in _UNITS.items() for word in (unit, unit[:-1], *short.split())}


def name(option: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{option}={value!r:.80}: use a str")
    text = " ".join(value.split())
    if not 0 < len(text) <= LONGEST_NAME or re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError(f"{option}={value!r:.80}: use 1 to {LONGEST_NAME} printable characters")
    return text


def queue(value: Any) -> str:
    return name("queue", value).casefold()


def duration(option: str, value: Duration) -> float:
    """Seconds, from a number, a timedelta, or text such as "12h" or "7 days"."""
    if isinstance(value, str):
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]*)", value.strip().lower())
        unit = match and _SPELLINGS.get(match[2] or "s")
        if not match or not unit:
            raise ValueError(f'{option}={value!r:.80}: write a duration like "90s", "12h" or "7 days"')
        value = float(match[1]) * timedelta(**{unit: 1}).total_seconds()
    return _checks.seconds(option, value)
