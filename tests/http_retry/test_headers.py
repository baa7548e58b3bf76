"""Every way of saying how long to wait."""

from types import SimpleNamespace

import pytest
from freezegun import freeze_time
from hypothesis import given
from hypothesis import strategies as st

from paced import http

NOW, EPOCH = "2030-01-06 08:00:00", 1_893_916_800
BACKOFF = None


def refusal(headers, status=429):
    error = Exception()
    error.response = SimpleNamespace(status_code=status, headers=headers)
    return error


def openai(requests, tokens):
    headers = {}
    for kind, figures in {"requests": requests, "tokens": tokens}.items():
        for field, value in zip(("limit", "remaining", "reset"), figures, strict=True):
            headers[f"x-ratelimit-{field}-{kind}"] = str(value)
    return headers


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "2"}, 2),
        ({"RETRY-AFTER": " 1.5 "}, 1.5),
        ({"retry-after": "2, 3"}, 3),
        ({"Retry-After": "Sun, 06 Jan 2030 08:00:30 GMT"}, 30),
        ({"Retry-After": "Sunday, 06-Jan-30 08:00:30 GMT"}, 30),
        ({"Retry-After": "Sun Jan  6 08:00:30 2030"}, 30),
        ({"Retry-After": "Sun, 06 Jan 2030 07:00:00 GMT"}, 0),
        ({"Retry-After": "Sun, 06 Jan 2030 07:00:30 GMT", "Date": "Sun, 06 Jan 2030 07:00:00 GMT"}, 30),
        ({"retry-after-ms": "250", "Retry-After": "1"}, 0.25),
        ({"retry-after-ms": "-1", "Retry-After": "1"}, 1),
        ({"RateLimit": '"default";r=50;t=30'}, 30),
        ({"RateLimit": '"day, all;t=1";r=50;t=3000, "burst"; r=0; t=4'}, 4),
        ({"RateLimit": '"default";r=0;t=30', "Retry-After": "5"}, 5),
        ({"RateLimit": '"default";r=0;t=soon'}, BACKOFF),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "12"}, 12),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(EPOCH + 40)}, 40),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str((EPOCH + 40) * 1000)}, 40),
        ({"x-ratelimit-remaining": "7", "x-ratelimit-reset": str(EPOCH + 40)}, BACKOFF),
        (openai((60, 0, "6m0s"), (9000, 8000, "1h2m")), 6),
        (openai((600, 599, "100ms"), (9000, 10, "59.5s")), 1),
        (openai((600, 0, "20ms"), (9000, 8000, "7s")), 0.02),
        (openai((-1, -1, -1), (-1, -1, 0)), BACKOFF),
        (
            {
                "anthropic-ratelimit-requests-limit": "5",
                "anthropic-ratelimit-requests-remaining": "0",
                "anthropic-ratelimit-requests-reset": "2030-01-06T08:01:00Z",
            },
            12,
        ),
        ({"anthropic-ratelimit-input-tokens-reset": "2030-01-06T09:00:00.5+01:00"}, 0.5),
        *[({"Retry-After": junk}, BACKOFF) for junk in ("", "soon", "-5", "nan", "inf", "1e9", "٣")],
    ],
    ids=str,
)
def test_the_wait(headers, wait):
    with freeze_time(NOW):
        assert http.retry().throttling(refusal(headers)).retry_after == wait


def test_github_throttles_with_403_only_when_nothing_remains():
    with freeze_time(NOW):
        spent, other = (
            http.retry().plan(
                refusal({"x-ratelimit-remaining": left, "x-ratelimit-reset": str(EPOCH + 9)}, 403), 1
            )
            for left in "01"
        )
    assert (spent, other.again) == ((True, 9, True, ""), False)


def test_waits_for_a_refill_double_up_to_the_reset():
    error = refusal(openai((600, 599, "100ms"), (9000, 0, "20s")))
    assert [http.retry().plan(error, attempt).wait for attempt in range(1, 8)] == [1, 2, 4, 8, 16, 20, 20]


NAMES = [
    "retry-after",
    "retry-after-ms",
    "ratelimit",
    "date",
    "x-ratelimit-reset",
    "x-ratelimit-reset-tokens",
]
PIECES = [
    "9" * 400,
    "1",
    "0",
    "-",
    ".",
    "s",
    "m",
    ";r=",
    ";t=",
    ", ",
    '"',
    "Jan ",
    "2030 ",
    "08:00:00 ",
    "T",
    "+99",
]
VALUES = st.text() | st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.dictionaries(st.sampled_from(NAMES), VALUES), st.sampled_from([403, 429, 503]))
def test_no_header_raises_or_hangs_an_item(headers, status):
    assert 0 <= http.retry().plan(refusal(headers, status), 1).wait <= 3600
