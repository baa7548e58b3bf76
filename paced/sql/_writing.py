"""Apply a batch's changes to one table, in their order, with one call for each run of like records."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection

from paced.sql._changes import Change, change_of, key_of
from paced.sql._table import Row, Statement, Table, find

Run = tuple[Statement, list[Row]]


def write(connection: Connection, table: Table, items: list[Any]) -> None:
    all_dicts = set(map(type, items)) == {dict}
    changes = items if all_dicts else [change_of(item, table) for item in items]
    runs = list(_runs(table, items, changes))
    for index, (statement, rows) in enumerate(runs):
        changed = connection.exec_driver_sql(statement.sql, rows).rowcount
        if statement.lacks and changed < len(rows):
            _check_missing(connection, table, statement, rows, runs[index + 1 :])


def _shape(change: Change) -> tuple[Any, ...] | None:
    return None if type(change) is tuple else tuple(change)


def _runs(table: Table, items: list[Any], changes: list[Any]) -> Iterator[Run]:
    start = 0
    for fields, alike in groupby(changes, _shape):
        records = list(alike)
        sources = items[start : start + len(records)]
        start += len(records)
        if fields is None:
            yield table.deleting, table.rows(table.deleting, records)
            continue
        statement = table.writing(fields)
        if statement is None:
            absent = [column for column in table.key if not find(column, [*map(str, fields)])]
            records = [
                {**record, **{column: key[column] for column in absent}}
                for record, key in zip(records, (key_of(item, table) for item in sources), strict=True)
            ]
            statement = table.writing((*fields, *absent))
            assert statement
        rows = table.rows(statement, records)
        for position, column in enumerate(table.key, -len(table.key)):
            if None in map(itemgetter(position), rows):
                source = sources[[row[position] for row in rows].index(None)]
                raise ValueError(f"{repr(source)[:200]} has None for {column!r}, which is part of the key")
        yield statement, _with_comparable_keys(table, rows) if statement.lacks else rows


def _with_comparable_keys(table: Table, rows: list[Row]) -> list[Row]:
    """An INSERT converts the number 7 for a text column; a WHERE doesn't."""
    count = len(table.key)
    return [(*row[:-count], *map(table.key_value, table.key, row[-count:])) for row in rows]


def _check_missing(
    connection: Connection, table: Table, statement: Statement, rows: list[Row], later: list[Run]
) -> None:
    """Some partial records found no row. That is harmless only if the batch goes on to delete it."""
    deleted = {key for other, keys in later if other is table.deleting for key in keys}
    for row in rows:
        key = row[-len(table.key) :]
        if not connection.exec_driver_sql(statement.sql, row).rowcount and key not in deleted:
            raise ValueError(
                f"table {table.name!r} has no row with {dict(zip(table.key, key, strict=True))}, and the "
                f"record can't make one without {statement.lacks}; send those fields, or give them defaults"
            )
