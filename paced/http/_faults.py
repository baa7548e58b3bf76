"""Errors that came with no response, by the names of their classes and of what they wrap."""

from collections.abc import Iterator

from paced.http._responses import attribute

CLIENTS = {"aiohttp", "anthropic", "http", "httpx", "httpx2", "openai", "requests", "urllib", "urllib3"}

_NEVER_SENT = {
    "ClientConnectorError",  # aiohttp
    "ConnectionTimeoutError",
    "ConnectError",  # httpx
    "ConnectTimeout",  # and requests
    "PoolTimeout",
    "ConnectTimeoutError",  # urllib3, whose NewConnectionError is one
    "ConnectionRefusedError",
    "gaierror",
}
_PASSING = _NEVER_SENT | {
    "ConnectionError",  # Python's, and requests'
    "TimeoutError",
    "SSLEOFError",
    "Timeout",  # requests
    "ChunkedEncodingError",
    "TimeoutException",  # httpx
    "NetworkError",
    "RemoteProtocolError",
    "ClientConnectionError",  # aiohttp
    "ClientPayloadError",
    "IncompleteRead",  # http.client
    "ProtocolError",  # urllib3; httpx's is excluded below
    "APIConnectionError",  # the SDKs
}
_LASTING = {
    "SSLCertVerificationError",
    "ServerFingerprintMismatch",
    "LocalProtocolError",
    "UnsupportedProtocol",
}


def passing(error: Exception) -> bool:
    if any(_names(each) & _LASTING for each in _wrapped(error)):
        return False
    names = _names(error)
    if names & {"URLError", "MaxRetryError"}:  # only wrappers
        names = _names(attribute(error, "reason"))
    return bool(names & _PASSING)


def never_sent(error: Exception) -> bool:
    return any(_names(each) & _NEVER_SENT for each in _wrapped(error))


def _names(error: object) -> set[str]:
    known = CLIENTS | {"builtins", "socket", "ssl"}
    return {kind.__name__ for kind in type(error).__mro__ if kind.__module__.partition(".")[0] in known}


def _wrapped(error: BaseException) -> Iterator[BaseException]:
    """Not `__context__`, which may be about an earlier request."""
    found = [error]
    for each in found:
        yield each
        for inner in (each.__cause__, attribute(each, "reason"), *each.args):
            if isinstance(inner, BaseException) and not any(inner is seen for seen in found):
                found.append(inner)
