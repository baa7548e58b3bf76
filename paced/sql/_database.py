"""Reaching the database, and telling an outage from a mistake."""

import sqlite3

import sqlalchemy
from sqlalchemy import URL, Engine

from paced._extras import needs_extra

_FIX = 'give a URL such as "sqlite:///shop.db" or "postgresql://user@host/shop", or a SQLAlchemy Engine'

# SQLSTATE classes: connection, deadlock or serialization, out of resources, shutdown or restart.
_PASSING_STATES = ("08", "40", "53", "57P")


def open_engine(database: str | URL | Engine) -> Engine:
    if isinstance(database, Engine):
        _check_kind(database.dialect.name)
        return database
    try:
        url = sqlalchemy.make_url(database.strip() if isinstance(database, str) else database)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ValueError(f"database: not a database URL; {_FIX}") from None  # it may hold a password
    name = url.drivername.lower()
    url = url.set(drivername="postgresql+psycopg" if name in ("postgres", "postgresql") else name)
    _check_kind(url.get_backend_name())
    with needs_extra("postgres"):
        return sqlalchemy.create_engine(url)


def _check_kind(kind: str) -> None:
    if kind not in ("sqlite", "postgresql"):
        raise ValueError(f"database: {kind} is not supported; {_FIX}")


def is_passing(error: BaseException) -> bool:
    """Whether the same write may succeed later."""
    if not isinstance(error, sqlalchemy.exc.DBAPIError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    state = getattr(error.orig, "sqlstate", None)
    if state is None:  # the server gave no answer
        return error.connection_invalidated or isinstance(error, sqlalchemy.exc.OperationalError)
    return bool(state.startswith(_PASSING_STATES))
