"""What was sent, and whether sending it again is harmless."""

import traceback
from asyncio import CancelledError
from collections.abc import Iterator
from typing import Any, NamedTuple

from paced.http._faults import CLIENTS
from paced.http._responses import attribute, headers_of

_IDEMPOTENT = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE", "QUERY"}
_REPEATABLE_WITH = {
    "idempotency-key",
    "x-idempotency-key",
    "x-stainless-retry-count",  # from the OpenAI and Anthropic SDKs, which would repeat it themselves
}


class Sent(NamedTuple):
    unsafe_method: str
    repeatable: bool
    answered_by_redirect: bool  # an unsafe request was acted on, and what failed is the GET after it


def requests_behind(error: Exception) -> Sent:
    methods, marked = set(), False
    for request in _requests(error):
        method = (attribute(request, "get_method") or str)() or attribute(request, "method")
        if isinstance(method := method or attribute(request, "_method"), str) and method != "CONNECT":
            methods.add(method.upper())
            marked = marked or not _REPEATABLE_WITH.isdisjoint(headers_of(request))
    unsafe = min(methods - _IDEMPOTENT, default="")
    return Sent(unsafe, marked or (bool(methods) and not unsafe), bool(unsafe) and "GET" in methods)


def _requests(error: Exception) -> Iterator[Any]:
    """aiohttp and urllib leave the request off most errors, so look in the client's own frames too."""
    holders = [error, attribute(error, "response")]
    cancelled = error.__cause__ if isinstance(error.__cause__, CancelledError) else None  # by a timeout
    for each in (error, cancelled):
        for frame, _ in traceback.walk_tb(each.__traceback__ if each else None):
            if str(frame.f_globals.get("__name__")).partition(".")[0] in CLIENTS:
                local = frame.f_locals
                holders += [local.get(name) for name in ("req", "request", "self")]
                holders += _listed(local.get("history"))
    for holder in holders:
        for each in (holder, *_listed(attribute(holder, "history"))):
            yield from (each, attribute(each, "request"), attribute(each, "request_info"))


def _listed(history: Any) -> list[Any]:
    return list(history) if isinstance(history, list | tuple) else []
