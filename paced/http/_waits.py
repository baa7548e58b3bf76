"""How many seconds a response's headers say to wait. Malformed and negative values are ignored.

Names and values come in lower case.
"""

import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

Headers = Mapping[str, str]

LONGEST = 1e18  # what `Throttled` accepts; far over any `max_wait`

_NUMBER = r"(?:[0-9]{1,300}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_UNITS = {"d": 86_400, "h": 3600, "ms": 1e-3, "m": 60, "s": 1, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_PART = re.compile(rf"({_NUMBER})({'|'.join(_UNITS)})")
_REFILL = re.compile(r"x-ratelimit-reset-(.+)|anthropic-ratelimit-(.+)-reset")


def stated(headers: Headers) -> float | None:
    """Retry-After, in any of its forms."""
    if (milliseconds := _number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    repeated = [_number(each) for each in value.split(", ")]
    if None not in repeated:
        return max(seconds or 0 for seconds in repeated)
    return _until(_moment(value, parsedate_to_datetime), headers)


def until_reset(headers: Headers, only_if_spent: bool) -> float | None:
    """For a window that opens all at once: the IETF drafts' fields, and GitHub's."""
    policies = []
    for policy in re.sub(r'"[^"]*"', "", headers.get("ratelimit", "")).split(","):
        fields = dict(part.strip().partition("=")[::2] for part in policy.split(";"))
        left, reset = _number(fields.get("r")), _number(fields.get("t"))
        if left is not None and reset is not None and not (left and only_if_spent):
            policies.append((-left, reset))
    if policies:
        return max(policies)[1]
    for prefix in ("x-ratelimit", "x-rate-limit", "ratelimit"):
        left, reset = _number(headers.get(f"{prefix}-remaining")), _number(headers.get(f"{prefix}-reset"))
        if reset is not None and (left == 0 or (left is None and not only_if_spent)):
            # Services differ: seconds from now, or seconds or milliseconds since 1970.
            return reset if reset < 1e9 else _until(reset if reset < 1e12 else reset / 1000, headers)
    return None


def for_refill(headers: Headers, attempt: int) -> float | None:
    """OpenAI's and Anthropic's resets say when a bucket will be full, which is longer than one call needs.

    So start from the time that one unit takes, or a second, and double it with each attempt.
    """
    buckets = []
    for name, value in headers.items():
        if _REFILL.fullmatch(name):
            full = _duration(value)
            if full is None:
                full = _until(_moment(value, datetime.fromisoformat), headers)
            if full:
                spent = _number(headers.get(name.replace("reset", "remaining"))) == 0
                size = _number(headers.get(name.replace("reset", "limit")))
                first = max(full / size, 1) if spent and size else 1
                buckets.append((spent, min(first * 2.0 ** min(attempt - 1, 64), full)))
    return max(buckets)[1] if buckets else None


def _number(text: str | None) -> float | None:
    return min(float(text), LONGEST) if text and re.fullmatch(_NUMBER, text) else None


def _duration(text: str) -> float | None:
    """Such as "6m0s" or "20ms", or bare seconds."""
    parts = _PART.findall(text[:100])
    if not parts or "".join(map("".join, parts)) != text:
        return _number(text)
    return min(sum(float(count) * _UNITS[unit] for count, unit in parts), LONGEST)


def _moment(text: str, parse: Callable[[str], datetime]) -> float | None:
    try:
        moment = parse(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _until(moment: float | None, headers: Headers) -> float | None:
    """By the server's clock, if its Date header shows that ours is off."""
    if moment is None:
        return None
    now, theirs = time.time(), _moment(headers.get("date", ""), parsedate_to_datetime)
    if theirs is not None and not theirs <= now <= theirs + 1:  # Date is rounded down to the second
        now = theirs
    return max(moment - now, 0)
