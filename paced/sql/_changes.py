"""What a message asks of a table: a row to write, or a key to delete."""

import json
from collections.abc import Mapping
from typing import Any

from paced.sql._table import Row, Table, find

Change = Mapping[str, Any] | Row  # a tuple is the key of a row to delete


def change_of(item: Any, table: Table) -> Change:
    if isinstance(item, Mapping):
        return item
    value = item.value
    if type(value) is dict:
        return value
    if value is not None:
        return _fields(value, "value", item)
    if not table.key:
        raise ValueError(f"{item!r} is a tombstone, but the sink only appends; give key=, or filter it out")
    return tuple(key_of(item, table).values())


def key_of(item: Any, table: Table) -> dict[str, Any]:
    """The key columns' values, from the message's key."""
    key = None if isinstance(item, Mapping) else item.key
    if key is None:
        what = f"a record with the fields {list(item)}" if isinstance(item, Mapping) else f"{item!r}"
        raise ValueError(f"{what} has no value for key={table.key}, so its row can't be found")
    try:
        if len(table.key) == 1 and not isinstance(key, Mapping):
            return {table.key[0]: table.key_value(table.key[0], key)}
        fields = _fields(key, "key", item)
        values = {column: fields[find(column, fields) or column] for column in table.key}
        if None in values.values():
            raise ValueError("it has a null")
        return {column: table.key_value(column, value) for column, value in values.items()}
    except (KeyError, ValueError) as error:
        raise ValueError(
            f"the key of {item!r}, {repr(key)[:100]}, doesn't give the columns {table.key} ({error!r}); "
            "check key= and the consumer's key_codec="
        ) from None


def _fields(data: Any, part: str, item: Any) -> Mapping[str, Any]:
    if isinstance(data, bytes | str):
        try:
            data = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"the {part} of {item!r} is not JSON ({error}); give the consumer a {part}_codec="
            ) from None
    if not isinstance(data, Mapping):
        raise ValueError(f"the {part} of {item!r} is a {type(data).__name__}; a row needs named fields")
    return data
