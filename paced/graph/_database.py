"""Connections to the database that holds the runs."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any
from weakref import WeakSet

import sqlalchemy as sa
from dbos import DBOS

from paced.graph import _tables

DEFAULT_URL = "sqlite:///jobs.db"
DBOS_SCHEMA = "paced_graph"  # on PostgreSQL; apart from that of any DBOS application
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
_SETUP_LOCK = 0x7061636564_01
_BUSY_SECONDS = 30
_forkable: WeakSet[sa.Engine] = WeakSet()


def parse_url(text: Any) -> sa.URL:
    wanted = 'use a URL like "sqlite:///jobs.db" or "postgresql://user@host/database"'
    if not isinstance(text, str):
        raise TypeError(f"database={text!r:.80}: {wanted}")
    try:
        url = sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        shown = "..." if "@" in text or "password" in text else text  # it may hold a password
        raise ValueError(f"database={shown!r:.80}: {wanted}") from None
    kind = url.get_backend_name().lower()
    if kind in ("postgresql", "postgres"):
        return url.set(drivername="postgresql")
    if kind != "sqlite" or url.host:
        raise ValueError(f'database="{shown_url(url)}": {wanted}')
    if not url.database or url.database == ":memory:" or url.query:
        raise ValueError(f'database="{url}": runs must outlive the process, in a plain file; {wanted}')
    path = Path(url.database).expanduser().absolute()
    if not path.parent.is_dir():
        raise ValueError(f'database="{url}": there is no folder {path.parent}; create it first')
    return sa.URL.create("sqlite", database=str(path))


def shown_url(url: sa.URL) -> str:
    return str(url.set(query={})) if url.drivername != "sqlite" else full_url(url)


def full_url(url: sa.URL) -> str:
    if url.drivername == "sqlite":
        return f"sqlite:///{url.database}"
    return url.render_as_string(hide_password=False)


class Database:
    """A pool of connections.

    On SQLite, a `hurried` pool doesn't wait for the disk at each commit: a power cut can undo its latest
    commits, but a crash of the process can't. It has one connection, since threads that meet at SQLite's
    own lock sleep for milliseconds.
    """

    def __init__(self, url: sa.URL, *, hurried: bool = False) -> None:
        self.url, self._hurried = url, hurried
        self.is_sqlite = url.drivername == "sqlite"
        if self.is_sqlite:
            self.engine = sa.create_engine(
                url,
                pool_size=1,
                max_overflow=0 if hurried else 8,
                pool_timeout=2 * _BUSY_SECONDS,
                hide_parameters=True,
                connect_args={"timeout": _BUSY_SECONDS, "isolation_level": "IMMEDIATE"},
            )
            sa.event.listen(self.engine, "connect", self._tune_sqlite)
        else:
            patience = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg", query={**patience, **url.query}),
                pool_size=10,
                max_overflow=0,
                pool_use_lifo=True,
                pool_pre_ping=not hurried,
                hide_parameters=True,
                isolation_level="READ COMMITTED",
            )
            sa.event.listen(self.engine, "connect", _tune_postgres)
        if not hurried:
            _forkable.add(self.engine)

    def prepare(self) -> None:
        """Create the tables if there are none."""
        try:
            with self.engine.connect() as connection:
                ready = sa.inspect(connection).has_table(_tables.formats.name)
        except sa.exc.DatabaseError as error:
            raise ConnectionError(f"can't open {shown_url(self.url)}: {error.orig}") from error
        if not ready:
            DBOS.migrate(self.url.render_as_string(hide_password=False), schema=DBOS_SCHEMA)
            self._create_tables()
        with self.engine.connect() as connection:
            version = connection.scalar(sa.select(_tables.formats.c.version))
        if version != _tables.VERSION:
            raise RuntimeError(
                f"{shown_url(self.url)} holds runs in format {version}, not {_tables.VERSION}; upgrade paced"
            )

    def close(self) -> None:
        """Also refuses new connections, which ends any thread of DBOS that is still waiting out an outage."""
        sa.event.listen(self.engine, "do_connect", _refuse)
        self.engine.dispose()

    def _create_tables(self) -> None:
        with self.engine.begin() as connection:
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})"
            connection.exec_driver_sql(lock)
            _tables.metadata.create_all(connection)
            if connection.scalar(sa.select(_tables.formats.c.version)) is None:
                connection.execute(_tables.formats.insert().values(version=_tables.VERSION))

    def _tune_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:  # this pragma doesn't wait for a lock by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute(f"PRAGMA synchronous={'NORMAL' if self._hurried else 'FULL'}")
        connection.execute("PRAGMA foreign_keys=ON")


def _tune_postgres(connection: Any, _: object) -> None:
    """A machine that vanishes in mid-transaction must not keep its run locked."""
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()


def _refuse(*_: object) -> None:
    raise RuntimeError("the Engine is closed; open another, and find runs again with engine.get(run.id)")


def _drop_connections(close: bool) -> None:
    for engine in list(_forkable):
        engine.dispose(close=close)


if hasattr(os, "register_at_fork"):  # a web server may open an Engine to submit runs, and then fork
    os.register_at_fork(
        before=lambda: _drop_connections(True), after_in_child=lambda: _drop_connections(False)
    )
