"""Budgets in Redis, on its clock. An exchange is one run of rule.lua, in one round trip."""

import struct
from functools import partial
from hashlib import sha1
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from paced._extras import needs_extra
from paced._rules import budget, line
from paced._stores import messages, records
from paced._stores.address import Address
from paced._stores.messages import BRIEF, FIGURES, Outage, Place, Reply, Request, Unusable

with needs_extra("redis"):
    import redis

_CONSTANTS = {
    budget: "CATCH_UP IDLE NEVER SHARP_CUT GENTLE_CUT CREEP LEAST_SHARE BEAT",
    line: "GRACE LEAST_WAIT",
    records: "SECOND HOLD KEEP",
    messages: "FORMAT KEYED_CHARGE SETTLE PAUSE PAUSE_ALL THROTTLE SET LEAVE NO_WAITER",
}
SCRIPT = "".join(
    f"local {name} = {getattr(module, name)!r}\n"
    for module, names in _CONSTANTS.items()
    for name in names.split()
) + files(__package__).joinpath("rule.lua").read_text("utf-8")

_DIGEST = sha1(SCRIPT.encode(), usedforsecurity=False).hexdigest()
_REQUEST = struct.Struct("<dd")
_STEP = struct.Struct(f"<dddd{FIGURES.size}s")
_REPLY = struct.Struct("<dddd")
_NEWS = struct.Struct(f"<d{FIGURES.size}s{FIGURES.size}s")
_PASSING = ("BUSY", "MASTERDOWN", "MISCONF", "NOREPLICAS")  # errors that redis-py has no class for


def locate(address: Address) -> Place:
    try:
        database = urlsplit(address.url).path.strip("/")
        pool = redis.ConnectionPool.from_url(address.url, socket_timeout=BRIEF, socket_connect_timeout=5)
        options = pool.connection_kwargs
        options["decode_responses"] = False
        pool.connection_class(**options)
    except (ValueError, TypeError, redis.RedisError):
        raise address.malformed() from None
    if address.scheme != "unix" and database and not database.isdigit():
        raise address.malformed()
    given = {"host": "localhost", "port": 6379, "db": 0, **redis.connection.parse_url(address.url)}  # type: ignore[no-untyped-call]
    return Place(repr(sorted(given.items())), address.shown, partial(Client, pool))


class Client:
    """A bare connection: redis-py's own client would retry, and so might spend or refund twice."""

    def __init__(self, pool: redis.ConnectionPool) -> None:
        self._connection = pool.connection_class(**pool.connection_kwargs)
        try:
            self._connection.connect()
            self._call("SCRIPT", "LOAD", SCRIPT)
        except redis.RedisError as error:
            self.close()
            raise _fault(error) from None

    def exchange(self, request: Request) -> Reply:
        try:
            try:
                return reply_from(self._call("EVALSHA", _DIGEST, *arguments(request)))
            except redis.exceptions.NoScriptError:
                return reply_from(self._call("EVAL", SCRIPT, *arguments(request)))
        except redis.RedisError as error:
            raise _fault(error) from None

    def close(self) -> None:
        self._connection.disconnect()

    def _call(self, *command: object) -> Any:
        self._connection.send_command(*command)
        return self._connection.read_response()


def arguments(request: Request) -> list[object]:
    keys: list[object] = [2 * len(request.steps)]
    packed = [_REQUEST.pack(request.ticket, request.longest_sleep)]
    for kind, rate, slot, figures, age, amount, mark in request.steps:
        keys += rate, slot
        packed.append(_STEP.pack(kind, age, amount, mark, figures))
    return [*keys, b"".join(packed)]


def reply_from(answer: bytes | list[Any]) -> Reply:
    if isinstance(answer, list):
        raise messages.other_format(answer[0].decode(), answer[1])
    now, wait, ticket, for_key = _REPLY.unpack_from(answer)
    news = [(int(at), own, in_force) for at, own, in_force in _NEWS.iter_unpack(answer[_REPLY.size :])]
    return Reply(int(now), int(wait), int(ticket), bool(for_key), news)


def _fault(error: redis.RedisError) -> Exception:
    refused = isinstance(error, redis.AuthenticationError | redis.ResponseError)
    passing = isinstance(error, redis.ReadOnlyError | redis.OutOfMemoryError) or str(error).startswith(
        _PASSING
    )
    return (Unusable if refused and not passing else Outage)(error)
