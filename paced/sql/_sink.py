"""The SQL sink."""

from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import OperationalError, ProgrammingError

from paced import Retry
from paced.sql._database import is_passing, open_engine
from paced.sql._table import SchemaError, Table
from paced.sql._writing import write

ATTEMPTS = 20  # with the usual backoff, a few minutes


class SqlSink:
    """A stage that writes each batch in one transaction, on SQLite or PostgreSQL.

        with SqlSink("sqlite:///shop.db", "orders", key=["id"]) as sink:
            Pipeline(orders).batch(500, within_ms=200).map(sink).run()

    A batch holds mappings, or Kafka messages whose values are mappings or JSON. Batches are written one
    at a time and in order, and one that meets an outage is tried again.

    Args:
        database: A URL, or a SQLAlchemy `Engine`.
        table: A name; or a function of a message's topic; by default, the topic itself.
        key: The columns that identify a row. With them a record updates the fields it has, or is
            inserted, and a tombstone deletes. Without, every record is appended.
        columns: The only columns to write, beside the key. By default a field with no column is an error.
        schema: The tables' schema.
    """

    def __init__(
        self,
        database: str | URL | Engine,
        table: str | Callable[[str], str] | None = None,
        *,
        key: str | Iterable[str] | None = None,
        columns: str | Iterable[str] | None = None,
        schema: str | None = None,
    ) -> None:
        if not (table is None or callable(table) or (isinstance(table, str) and table.strip())):
            raise ValueError(f"table={table!r}: give a name, or a function of the topic, or leave it out")
        self._table = table
        self._key = _names("key", key) or []
        self._columns = _names("columns", columns)
        if self._columns == []:
            raise ValueError(f"columns={columns!r}: give at least one name, or leave it out to write all")
        self._schema = schema
        self._engine = open_engine(database)
        self._owns_engine = self._engine is not database
        self._tables: dict[str, Table] = {}
        self._has_connected = False
        # A retry gives up its slot, so one slot alone would let the next batch overtake it.
        self.stage_defaults = {
            "concurrency": 1,
            "serial_by": lambda batch: None,
            "retry": Retry(on=lambda error: self._has_connected and is_passing(error), attempts=ATTEMPTS),
        }

    def __call__(self, batch: Any) -> int:
        """Write a batch, or one record, all or nothing. Return how many records were applied."""
        one = isinstance(batch, Mapping | str | bytes) or not isinstance(batch, Iterable)
        items = [batch] if one else list(batch)
        if not all(issubclass(kind, Mapping) for kind in set(map(type, items))):
            items = [item for item in items if _is_ours(item)]
        if not items:
            return 0
        described = bool(self._tables)
        try:
            self._write(items)
        except (SchemaError, OperationalError, ProgrammingError) as error:
            if not described or is_passing(error):
                raise
            self._write(items)  # the table may have changed since it was described
        return len(items)

    def close(self) -> None:
        """Close the connections, unless the engine is the caller's."""
        if self._owns_engine:
            self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, items: list[Any]) -> None:
        try:
            with self._engine.begin() as connection:
                self._has_connected = True
                if isinstance(self._table, str):
                    write(connection, self._describe(connection, self._table), items)
                    return
                for topic, alike in groupby(items, _topic):
                    name = self._table(topic) if self._table else topic
                    write(connection, self._describe(connection, name), list(alike))
        except Exception:
            self._tables = {}
            raise

    def _describe(self, connection: Connection, name: str) -> Table:
        tables = self._tables
        if name not in tables:
            tables[name] = Table(connection, self._schema, name, self._key, self._columns)
        return tables[name]


def _is_ours(item: Any) -> bool:
    """False for a message whose partition has moved: writing it now could undo its new owner's work."""
    if type(item) is dict:
        return True
    try:
        return not item.revoked
    except AttributeError:
        if isinstance(item, Mapping) or all(hasattr(item, part) for part in ("key", "value")):
            return True
    raise TypeError(f"{repr(item)[:100]}: the sink writes mappings, and messages with a key and a value")


def _topic(item: Any) -> str:
    if isinstance(item, Mapping):
        raise ValueError("a mapping has no topic to name its table from; give the sink a table's name")
    return str(item.topic)


def _names(argument: str, given: str | Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",")]
    names = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{argument}={given!r}: give the names of columns")
    return list(dict.fromkeys(names))
