"""What a producer sends."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeGuard

from paced.kafka._message import Message

HeadersGiven = Mapping[str, str | bytes | None] | Sequence[tuple[str, str | bytes | None]]


@dataclass(slots=True)
class Record:
    """A message to send. A value of None is a tombstone.

    Its partition is `partition`; or else that of `partition_key`; or else the producer's choice.
    """

    value: Any
    key: Any = None
    _: KW_ONLY
    topic: str | None = None
    headers: HeadersGiven | None = None
    timestamp: int | None = None  # milliseconds since 1970; now by default
    partition: int | None = None
    partition_key: str | bytes | None = None


Sendable = Record | Message | tuple[Any, Any]


def is_sendable(item: object) -> TypeGuard[Sendable]:
    return isinstance(item, (Message, Record)) or (isinstance(item, tuple) and len(item) == 2)


def as_record(item: Sendable) -> Record:
    if isinstance(item, Record):
        return item
    if isinstance(item, Message):
        return Record(item.value, item.key, headers=item.headers)
    key, value = item
    return Record(value, key)
