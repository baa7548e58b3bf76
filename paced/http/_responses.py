"""The status, headers and body of any client's response, or of its error."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

LONGEST_BODY = 65_536  # what is searched of it

_closing: set[asyncio.Task[None]] = set()


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # in lower case, names and values
    sources: tuple[Any, ...]

    def body(self) -> str:
        """As much as can be seen, in lower case, and still be there for the caller."""
        for source in self.sources:
            for look in (
                lambda source: source.content,  # requests, httpx
                lambda source: source._body,  # aiohttp, once read
                lambda source: source.fp.peek(LONGEST_BODY),  # urllib
                lambda source: repr(source.body).encode(),  # the SDKs
            ):
                with suppress(Exception):
                    return str(look(source)[:LONGEST_BODY].decode(errors="replace")).lower()
        return ""


def of_error(error: Exception) -> Response | None:
    sources = [error] if (response := attribute(error, "response")) is None else [response, error]
    for source in sources:
        if (status := _status(source)) is not None:
            # An error with a 2xx arose after the status line, as in a body that was cut short.
            return Response(status, headers_of(source), tuple(sources)) if status >= 300 else None
    return None


def of_result(result: Any) -> Response | None:
    if attribute(result, "headers") is None or (status := _status(result)) is None:
        return None
    return Response(status, headers_of(result) if status >= 400 else {}, (result,))


def headers_of(source: Any) -> dict[str, str]:
    """Repeated fields are joined, as HTTP allows."""
    headers: dict[str, str] = {}
    items = attribute(attribute(source, "headers"), "items")
    for name, value in items() if items else ():
        name, value = str(name).lower(), str(value).strip().lower()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def release(response: Any) -> None:
    """Give back the connection of a response that nobody will read."""
    try:
        (attribute(response, "release") or attribute(response, "close") or tuple)()
    except RuntimeError:  # httpx: an async response
        if not response.is_closed:
            with suppress(RuntimeError):
                task = asyncio.get_running_loop().create_task(response.aclose())
                _closing.add(task)
                task.add_done_callback(_closing.discard)


def attribute(source: Any, name: str) -> Any:
    """None if it is missing, or if it is a property that raises."""
    try:
        return getattr(source, name, None)
    except Exception:
        return None


def _status(source: Any) -> int | None:
    for name in ("status_code", "status"):
        if isinstance(status := attribute(source, name), int) and 100 <= status <= 599:
            return status
    return None
