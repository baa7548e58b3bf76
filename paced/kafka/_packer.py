"""Turn a record into what librdkafka sends: bytes, and a partition."""

import asyncio
import struct
from collections.abc import Callable, Mapping
from typing import Any

from paced import _checks
from paced.kafka import _settings
from paced.kafka._codecs import Codec, Coder
from paced.kafka._message import Fetched
from paced.kafka._outbox import Outbox, Parcel
from paced.kafka._record import Record, Sendable, as_record

Partitioner = Callable[[Record, int], int]

BY_KEY = -1  # leaves the choice to librdkafka


def java_partition(key: bytes, partitions: int) -> int:
    """The partition that Java's producer gives a key: its 32-bit MurmurHash2, made positive."""
    factor, mask = 0x5BD1E995, 0xFFFFFFFF
    whole = len(key) - len(key) % 4
    state = 0x9747B28C ^ len(key)
    for (word,) in struct.iter_unpack("<I", key[:whole]):
        word = word * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if whole < len(key):
        state = (state ^ int.from_bytes(key[whole:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return ((state ^ state >> 15) & 0x7FFFFFFF) % partitions


class Packer:
    def __init__(self, key_codec: Codec, value_codec: Codec, partitioner: Partitioner | None) -> None:
        if partitioner is not None and not callable(partitioner):
            raise TypeError(
                f"partitioner={partitioner!r}: give a function of (record, number of partitions); "
                'librdkafka\'s own are chosen with config={"partitioner": ...}'
            )
        keys, values = Coder("key", key_codec, encodes=True), Coder("value", value_codec, encodes=True)
        self._key, self._value = keys.encode, values.encode
        self._partitioner = partitioner
        self._raw = keys.keeps_bytes and values.keeps_bytes
        self._plain = bool(keys.named and values.named) and partitioner is None

    def pack(self, item: Sendable, topic: str | None, outbox: Outbox) -> Parcel:
        if self._plain and topic is not None and (type(item) is Fetched or type(item) is tuple):
            # A router's usual outputs need no Record.
            if isinstance(item, tuple):
                (key, value), headers = item, None
            else:
                key, value, headers = item.key, item.value, item.raw.headers()
            if not (self._raw and type(key) is type(value) is bytes):
                key, value = self._key(key, topic, None), self._value(value, topic, None)
            return topic, value, key, BY_KEY, 0, headers, item
        record = as_record(item)
        if record.topic is not None:
            topic = _settings.topic_name("topic", record.topic)
        elif topic is None:
            raise ValueError("the message has no topic: give topic= to the Producer, or with the message")
        headers = None
        if record.headers or not self._plain:  # a serializer may add headers of its own
            headers = _header_list(record.headers or ())
        key = self._key(record.key, topic, headers)
        value = self._value(record.value, topic, headers)
        if record.timestamp is not None:
            _checks.whole("timestamp", record.timestamp, 2**63 - 1)
        partition = self._partition(record, topic, outbox)
        return topic, value, key, partition, record.timestamp or 0, headers or None, item

    async def apack(self, item: Sendable, topic: str | None, outbox: Outbox) -> Parcel:
        """`pack`, on a thread if it would have to ask a broker for the number of partitions."""
        record = as_record(item)
        counts = self._partitioner or record.partition_key is not None
        if counts and not outbox.knows_partitions(record.topic or topic):
            return await asyncio.to_thread(self.pack, record, topic, outbox)
        return self.pack(record, topic, outbox)

    def _partition(self, record: Record, topic: str, outbox: Outbox) -> int:
        key = record.partition_key
        if record.partition is not None:
            if key is not None:
                raise ValueError(f"partition={record.partition!r}, partition_key={key!r}: give only one")
            if not isinstance(record.partition, int) or not 0 <= record.partition < 2**31:
                raise ValueError(f"partition={record.partition!r}: give a partition's number, from 0")
            return record.partition
        if key is not None:
            if not isinstance(key, str | bytes):
                raise TypeError(f"partition_key={key!r}: give text or bytes")
            return java_partition(key.encode() if isinstance(key, str) else key, outbox.partitions(topic))
        if self._partitioner is None:
            return BY_KEY
        count = outbox.partitions(topic)
        chosen = self._partitioner(record, count)
        if not isinstance(chosen, int) or not 0 <= chosen < count:
            raise ValueError(
                f"the partitioner chose {chosen!r}, but {topic!r} has partitions 0 to {count - 1}"
            )
        return chosen


def _header_list(headers: Any) -> list[Any]:
    pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
    for pair in pairs:
        match pair:
            case (str(), str() | bytes() | None):
                pass
            case _:
                raise TypeError(f"header {pair!r}: give a name, and a value that is text, bytes or None")
    return list(map(tuple, pairs))
