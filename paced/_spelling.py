"""Rates as people write them: "50/s", "3,000 per minute", "100/5s", "60 rpm"."""

import re

LONGEST = 200

_UNITS = {
    name: seconds
    for seconds, names in [
        (0.001, "ms msec millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86_400, "d day days"),
        (604_800, "w week weeks"),
    ]
    for name in names.split()
}
_NUMBER = r"[-+]?(?:\d[\d,._' ]*|\.\d+)(?:e[-+]?\d+)?"
_THINGS = r"r|reqs?|requests?|calls?|items?|tokens?|messages?|ops?|reads?|writes?|starts?"
_RATE = re.compile(
    rf"(?P<count>{_NUMBER}) ?(?P<thousands>k)? ?"
    rf"(?:[rqt]p(?P<initial>[smhd])"
    rf"|(?:{_THINGS})? ?(?:(?:/|per|every|an?\b) ?(?P<periods>{_NUMBER})? ?(?P<unit>[^\W\d]+)\.?)?)"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,_' ])\d{3}(?:\1\d{3})*(?:\.\d+)?")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def parse(text: str) -> tuple[float, float | None]:
    """Return the count, and the period in seconds if the text gives one."""
    match = _RATE.fullmatch(" ".join(text.lower().split())) if len(text) <= LONGEST else None
    if match is None:
        raise ValueError(f'rate="{text:.80}": not a rate; write it like "50/s" or "3,000 per minute"')
    count = _number(match["count"], text) * (1000 if match["thousands"] else 1)
    unit = match["initial"] or match["unit"]
    if unit is None:
        return count, None
    if unit not in _UNITS:
        raise ValueError(f'rate="{text}": unknown unit "{unit}"; use ms, s, min, hour, day or week')
    return count, _UNITS[unit] * _number(match["periods"] or "1", text)


def _number(digits: str, text: str) -> float:
    digits = digits.strip()
    if grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    elif _DOTTED_THOUSANDS.fullmatch(digits) or not re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", digits):
        raise ValueError(
            f'rate="{text}": "{digits}" is ambiguous; write thousands like 1,500 and fractions like 1.5'
        )
    value = float(digits)
    if not 0 < value <= 1e18:
        raise ValueError(f'rate="{text}": use figures above 0, and no greater than 1e18')
    return value


def spell(limit: float, seconds: float) -> str:
    unit = {1: "s", 60: "min", 3600: "hour", 86_400: "day"}.get(seconds, f"{seconds:.12g}s")  # type: ignore[call-overload]
    return f"{limit:.15g}/{unit}"
