"""Which HTTP failures are tried again."""

from datetime import timedelta
from typing import Any

from paced import Plan, Retry, Throttled
from paced.http import _faults, _responses, _sent, _waits
from paced.http._responses import Response

_THROTTLES = {429, 529}
_TURNED_AWAY = {408, 425}  # before the server acted
_SERVER_FAULTS = {500, 502, 503, 504, 507, 520, 521, 522, 523, 524}
_EXHAUSTED = (
    "insufficient_quota",  # OpenAI
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "spend_limit_reached",  # Anthropic
)
_SECONDARY_LIMIT_WAIT = 60  # GitHub's advice


class ResponseError(Exception):
    """Work returned `response`, which was a throttle or a passing fault. Its status is `status`."""

    def __init__(self, response: Any, status: int) -> None:
        super().__init__(response, status)
        self.response, self.status = response, status

    def __str__(self) -> str:
        return f"work returned a response with status {self.status}"


class HttpRetry(Retry):
    def __init__(self, attempts: int, idempotent: bool | None, **waits: float | timedelta) -> None:
        if idempotent not in (None, True, False):
            raise TypeError(f"idempotent={idempotent!r}: use True, False, or None to go by the HTTP method")
        super().__init__(_passing, attempts, **waits)
        self.idempotent = idempotent

    def throttling(self, error: Exception) -> Throttled | None:
        return super().throttling(error) or _throttle(_responses.of_error(error), attempt=1)

    def check(self, result: Any) -> None:
        response = _responses.of_result(result)
        if response is None or response.status < 400:
            return
        error = ResponseError(result, response.status)
        if _throttle(response, attempt=1) or (_passing(error) and not self._objection(error)):
            _responses.release(result)
            raise error

    def plan(self, error: Exception, attempt: int) -> Plan:
        throttle = _throttle(_responses.of_error(error), attempt)
        plan = super().plan(throttle or error, attempt)
        if plan.again and not isinstance(error, Throttled) and (objection := self._objection(error)):
            return plan._replace(again=False, note=objection)
        return plan

    def _objection(self, error: Exception) -> str:
        """Why sending the request again might do something twice."""
        if self.idempotent:
            return ""
        sent = _sent.requests_behind(error)
        if _turned_away(error) and not sent.answered_by_redirect:
            return ""
        if self.idempotent is None and sent.repeatable:
            return ""
        return (
            f"not retried: the {sent.unsafe_method or 'HTTP'} request may already have taken effect; "
            "if repeating it is harmless, use paced.http.retry(idempotent=True)"
        )


def retry(
    attempts: int = 8,
    *,
    idempotent: bool | None = None,
    backoff: float | timedelta = 0.5,
    max_backoff: float | timedelta = 30.0,
    max_wait: float | timedelta = 3600.0,
) -> Retry:
    """A `Retry` for HTTP throttling and passing faults, whether work raises them or returns them.

    A throttle pauses every user of the rate for as long as the response's headers say. A wait of more than
    `max_wait` seconds fails the item instead. An ordinary 4xx or an exhausted account is never retried.

    After a timeout, a broken connection or a 5xx, the request may have taken effect. It is sent again only
    if that is harmless: by default, going by its method and any Idempotency-Key header. `idempotent=True`
    says that it always is, and False that it never is.
    """
    return HttpRetry(attempts, idempotent, backoff=backoff, max_backoff=max_backoff, max_wait=max_wait)


def _throttle(response: Response | None, attempt: int) -> Throttled | None:
    if response is None or response.headers.get("x-should-retry") == "false":
        return None
    status, headers = response.status, response.headers
    if status in _SERVER_FAULTS:
        wait = _waits.stated(headers)
        return None if wait is None else Throttled(wait)
    if status not in _THROTTLES and status != 403:
        return None
    body = response.body()
    if any(sign in body for sign in _EXHAUSTED):
        return None
    wait = _waits.stated(headers)
    if wait is None and status != 529:
        wait = _waits.until_reset(headers, only_if_spent=status == 403)
    if wait is None and "secondary rate limit" in body:
        wait = _SECONDARY_LIMIT_WAIT
    if wait is None and status == 429:
        wait = _waits.for_refill(headers, attempt)
    return None if wait is None and status == 403 else Throttled(wait)


def _passing(error: Exception) -> bool:
    response = _responses.of_error(error)
    if response is None:
        return _faults.passing(error)
    advice = response.headers.get("x-should-retry")
    return advice == "true" or (advice != "false" and response.status in _TURNED_AWAY | _SERVER_FAULTS)


def _turned_away(error: Exception) -> bool:
    """Whether the server is known not to have acted."""
    response = _responses.of_error(error)
    if response is None:
        return _faults.never_sent(error)
    if response.status == 503:  # without a wait, it may be a proxy's word for a broken connection
        return _waits.stated(response.headers) is not None
    return response.status in {403, *_THROTTLES, *_TURNED_AWAY}
