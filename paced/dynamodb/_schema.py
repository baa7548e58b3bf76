"""What a table's description says: its keys, its indexes and its capacity."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from paced.dynamodb._sizes import LARGEST_ITEM, WRITE_BLOCK, Wire, blocks, item_size, value_size
from paced.dynamodb._values import Serializer

Key = tuple[Hashable, ...]  # equal for two items if DynamoDB takes them for the same one

_LONGEST_KEY = {"HASH": 2048, "RANGE": 1024}
_KINDS = {"S": "text", "N": "a number", "B": "bytes"}


class Entry(NamedTuple):
    """A checked item or key, ready to send."""

    key: Key
    wire: Wire
    least: int  # write units that it is sure to cost
    units: int  # and with its indexes, if its key is new


class _Index(NamedTuple):
    keys: frozenset[str]
    projected: frozenset[str] | None  # None: every attribute


class Schema:
    def __init__(self, table: Any) -> None:
        description = table.meta.client.describe_table(TableName=table.name)["Table"]
        self._description = description
        self.key_names: list[str] = [part["AttributeName"] for part in description["KeySchema"]]
        self._kinds = {
            each["AttributeName"]: each["AttributeType"] for each in description["AttributeDefinitions"]
        }
        self._roles = [(part, "the table") for part in description["KeySchema"]]
        self._indexes = []
        for index in (
            *description.get("LocalSecondaryIndexes", ()),
            *description.get("GlobalSecondaryIndexes", ()),
        ):
            self._roles += [(part, f'index "{index["IndexName"]}"') for part in index["KeySchema"]]
            keys = frozenset(part["AttributeName"] for part in index["KeySchema"])
            projection = index["Projection"]
            projected = keys.union(self.key_names, projection.get("NonKeyAttributes", ()))
            self._indexes.append(_Index(keys, None if projection["ProjectionType"] == "ALL" else projected))

    def provisioned(self, units: str, index_name: str | None = None) -> int:
        """The table's or a global index's `ReadCapacityUnits` or `WriteCapacityUnits`; 0 if on demand."""
        owner = self._description
        if owner.get("BillingModeSummary", {}).get("BillingMode") == "PAY_PER_REQUEST":
            return 0
        for index in self._description.get("GlobalSecondaryIndexes", ()):
            if index["IndexName"] == index_name:
                owner = index
        return int(owner.get("ProvisionedThroughput", {}).get(units, 0))

    def item(self, item: object) -> Entry:
        """Raises TypeError or ValueError for an item that DynamoDB would refuse."""
        wire = Serializer().item(self._with_key(item))
        self._check_keys(wire)
        size = item_size(wire)
        if size > LARGEST_ITEM:
            raise ValueError(
                f"the item is {size:,} bytes, over DynamoDB's limit of 400 KB ({LARGEST_ITEM:,}); "
                "split it, or compress its large attributes"
            )
        units = least = blocks(size, WRITE_BLOCK)
        for keys, projected in self._indexes:
            if keys <= wire.keys():
                copy = size if projected is None else item_size({n: wire[n] for n in projected & wire.keys()})
                units += blocks(copy, WRITE_BLOCK)
        return Entry(self.key_of(wire), wire, least, units)

    def key(self, item: object) -> Entry:
        """As `item`, for the key alone: other attributes are ignored."""
        attributes = self._with_key(item)
        wire = Serializer().item({name: attributes[name] for name in self.key_names})
        self._check_keys(wire)
        return Entry(self.key_of(wire), wire, 1, 1)

    def key_of(self, wire: Wire) -> Key:
        values = [(wire[name], self._kinds[name]) for name in self.key_names]
        return tuple([Decimal(value[kind]) if kind == "N" else value[kind] for value, kind in values])

    def _with_key(self, item: object) -> Mapping[Any, Any]:
        if not isinstance(item, Mapping):
            raise TypeError(f"{item!r:.80} is not a dict; use one that has {' and '.join(self.key_names)}")
        for name in self.key_names:
            if name not in item:
                raise ValueError(f'the key attribute "{name}" is missing from {list(item)!r:.200}; add it')
        return item

    def _check_keys(self, wire: Wire) -> None:
        for part, owner in self._roles:
            name = part["AttributeName"]
            if name not in wire:
                continue
            value, kind, longest = wire[name], self._kinds[name], _LONGEST_KEY[part["KeyType"]]
            if kind not in value:
                (given,) = value
                fix = "convert it" if name in self.key_names else "convert it, or leave it out"
                raise TypeError(
                    f'"{name}" is a key of {owner} and must be {_KINDS[kind]}, '
                    f"not {_show(given, value[given])}; {fix}"
                )
            if kind != "N" and not 1 <= (size := value_size(value)) <= longest:
                raise ValueError(f'"{name}" is a key of {owner} and is {size:,} bytes; use 1 to {longest:,}')


def _show(kind: str, content: Any) -> str:
    scalars = {"N": f"the number {content}", "NULL": "None", "L": "a list", "M": "a dict"}
    return scalars.get(kind, "a set" if kind in ("SS", "NS", "BS") else f"{content!r:.80}")
