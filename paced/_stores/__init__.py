"""Where a rate's budgets are kept: in this process, or somewhere that many processes share."""

from collections.abc import Hashable
from importlib import import_module

from paced._stores.store import Store

_opened: dict[Hashable, Store] = {}


def open_store(url: str) -> Store:
    """The store at `url`: one object for each address. It connects on first use."""
    from paced._stores import address, shared

    parsed = address.parse(url)
    place = import_module(f"paced._stores.{parsed.kind}").locate(parsed)
    identity = parsed.kind, place.identity, parsed.max_outage
    if identity not in _opened:
        _opened.setdefault(identity, shared.SharedStore(place, parsed.max_outage))
    return _opened[identity]


def absolute_url(url: str) -> str:
    """A URL for the same store from any working folder."""
    from paced._stores import address

    parsed = address.parse(url)
    if parsed.kind != "sqlite":
        return url
    from paced._stores import sqlite

    return f"{sqlite.locate(parsed).shown}?max_outage={parsed.max_outage}"
