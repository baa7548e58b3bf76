"""A table as the database describes it, and the statements that write to it."""

import datetime
import decimal
import json
import uuid
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy
from sqlalchemy import Connection

Row = tuple[Any, ...]

MOST_SHAPES = 1024  # statements kept, one for each set of fields

_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})  # what both drivers bind as they are


class SchemaError(LookupError):
    """The database has no such table, column or unique key."""


class Statement(NamedTuple):
    sql: str
    columns: list[str]  # of its parameters, in order
    pick: Callable[[Any], Any]  # a record's values for them: bare if there is only one
    lacks: Sequence[str] = ()  # required columns that it has no value for, so that it can only update


def find(name: object, names: Collection[str]) -> str | None:
    """The name as it is among `names`: exactly, or else the only one that differs just in case."""
    if not isinstance(name, str) or name in names:
        return name if isinstance(name, str) else None
    close = [known for known in names if known.casefold() == name.strip().casefold()]
    return close[0] if len(close) == 1 else None


class Table:
    def __init__(
        self, connection: Connection, schema: str | None, name: str, key: list[str], allowed: list[str] | None
    ) -> None:
        inspector = sqlalchemy.inspect(connection)
        self._on_sqlite = connection.dialect.name == "sqlite"
        self._mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        self._quote = connection.dialect.identifier_preparer.quote_identifier
        found = find(name, inspector.get_table_names(schema) + inspector.get_view_names(schema))
        if found is None:
            where = f"schema {schema!r} of " if schema else ""
            fix = "give its schema as schema=" if "." in name else "correct the name"
            raise SchemaError(
                f"there is no table {name!r} in {where}{connection.engine.url}; create it, or {fix}"
            )
        self.name = found
        self._target = ".".join(self._quote(part) for part in (schema, found) if part)
        described = inspector.get_columns(found, schema)
        self._types = {column["name"]: column["type"] for column in described}
        self._json = {name for name, kind in self._types.items() if isinstance(kind, sqlalchemy.JSON)}
        self.key = [self._column(column, "correct key=") for column in key]
        self._allowed = allowed and {*self.key, *(self._column(c, "correct columns=") for c in allowed)}
        self._required = [
            column["name"]
            for column in described
            if not column["nullable"] and not any(map(column.get, ("default", "identity", "computed")))
        ]
        primary = inspector.get_pk_constraint(found, schema)["constrained_columns"]
        if self._on_sqlite and len(primary) == 1 and str(self._types[primary[0]]) == "INTEGER":
            self._required = [column for column in self._required if column != primary[0]]  # the rowid
        if self.key and set(self.key) != set(primary):
            indexes = inspector.get_indexes(found, schema, include_auto_indexes=True)
            if not any(index["unique"] and set(index["column_names"]) == set(self.key) for index in indexes):
                raise SchemaError(
                    f"key={self.key}: table {found!r} has no primary key or unique index on just these "
                    "columns, so a row can't be found by them; add one, or correct key="
                )
        self.writing = lru_cache(MOST_SHAPES)(self._writing)
        self.deleting = Statement(f"DELETE FROM {self._target} WHERE {self._by_key()}", self.key, tuple)

    def rows(self, statement: Statement, records: list[Any]) -> list[Row]:
        """The statement's parameters for each record, as the driver takes them."""
        columns = statement.columns
        picked = map(statement.pick, records)
        rows = list(zip(picked) if len(columns) == 1 and statement is not self.deleting else picked)
        if self._json.isdisjoint(columns) and _PLAIN.issuperset(map(type, chain.from_iterable(rows))):
            return rows
        by_column = map(self._bindable, columns, zip(*rows, strict=True))
        return list(zip(*by_column, strict=True))

    def key_value(self, column: str, value: Any) -> Any:
        """A value from a Kafka key, which is often bytes or text, as the column's type has it."""
        kind = self._types[column]
        if isinstance(kind, sqlalchemy.LargeBinary):
            return value
        if isinstance(value, bytes):
            value = value.decode()
        if isinstance(kind, sqlalchemy.Integer) and isinstance(value, str):
            return int(value)
        if isinstance(kind, sqlalchemy.String) and type(value) is int:
            return str(value)
        return value

    def _bindable(self, column: str, values: Row) -> Sequence[Any]:
        if column in self._json:
            return [None if value is None else _to_json(value) for value in values]
        if _PLAIN.issuperset(map(type, values)) or isinstance(self._types[column], sqlalchemy.ARRAY):
            return values
        return [self._adapt(value) for value in values]

    def _adapt(self, value: Any) -> Any:
        if isinstance(value, dict | list):
            return _to_json(value)
        if self._on_sqlite and isinstance(value, datetime.date | datetime.time | decimal.Decimal | uuid.UUID):
            return str(value)
        return value

    def _column(self, name: object, fix: str) -> str:
        column = find(name, self._types)
        if column is None:
            raise SchemaError(
                f"table {self.name!r} has no column {name!r}, only {list(self._types)}; add it, or {fix}"
            )
        return column

    def _writing(self, fields: tuple[Any, ...]) -> Statement | None:
        """The statement for records with these fields; None if they lack part of the key."""
        field_of: dict[str, Any] = {}
        for field in fields:
            if self._allowed and find(field, self._types) not in self._allowed:
                continue
            column = self._column(field, "list the ones to write in columns=")
            if field_of.setdefault(column, field) != field:
                raise ValueError(f"the fields {field_of[column]!r} and {field!r} are one column; drop one")
        if not field_of.keys() >= set(self.key):
            return None
        if not field_of:
            raise ValueError(f"a record with the fields {list(fields)} has nothing to write to {self.name!r}")
        others = [column for column in field_of if column not in self.key]
        columns = others + self.key
        lacks = [column for column in self._required if column not in field_of] if self.key else []
        if lacks:  # both databases refuse such an INSERT before they look for the row
            sets = [f"{self._quote(column)} = {self._mark}" for column in others]
            sets = sets or [f"{self._quote(lacks[0])} = {self._quote(lacks[0])}"]
            sql = f"UPDATE {self._target} SET {', '.join(sets)} WHERE {self._by_key()}"
        else:
            marks = ", ".join([self._mark] * len(columns))
            sql = f"INSERT INTO {self._target} ({self._list(columns)}) VALUES ({marks})"
            if self.key:
                sets = [f"{self._quote(column)} = excluded.{self._quote(column)}" for column in others]
                action = f"UPDATE SET {', '.join(sets)}" if sets else "NOTHING"
                sql += f" ON CONFLICT ({self._list(self.key)}) DO {action}"
        return Statement(sql, columns, itemgetter(*map(field_of.get, columns)), lacks)

    def _list(self, columns: list[str]) -> str:
        return ", ".join(map(self._quote, columns))

    def _by_key(self) -> str:
        return " AND ".join(f"{self._quote(column)} = {self._mark}" for column in self.key)


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_as_text)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time | decimal.Decimal | uuid.UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} can't be written as JSON")
