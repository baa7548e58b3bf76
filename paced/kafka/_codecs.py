"""Keys and values to bytes and back. `None` never reaches a codec: it is Kafka's null."""

import inspect
import json
from collections.abc import Callable
from typing import Any, Literal

from confluent_kafka.serialization import Deserializer, MessageField, SerializationContext, Serializer

Codec = Literal["bytes", "text", "json"] | Callable[[Any, SerializationContext], Any]
Field = Literal["key", "value"]


class DecodeError(ValueError):
    """A message's key or value isn't what its codec reads. `raw_key` and `raw_value` have the bytes."""


def _to_bytes(data: Any) -> bytes:
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, (bytes, bytearray, memoryview)):
        return bytes(data)
    raise TypeError(f'{type(data).__name__} is neither bytes nor text; use a codec such as "json"')


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

_ENCODERS: dict[str, Callable[[Any], bytes]] = {
    "bytes": _to_bytes,
    "text": _to_bytes,
    "json": lambda data: _to_json(data).encode(),
}
_DECODERS: dict[str, Callable[[bytes], Any]] = {"bytes": bytes, "text": bytes.decode, "json": json.loads}


class Coder:
    """One direction of one field's codec: `named(data)`, or else `custom(data, context)`."""

    def __init__(self, field: Field, codec: Codec, *, encodes: bool) -> None:
        self.field = field
        self._part = MessageField(field)
        self.named: Callable[[Any], Any] | None = None
        self.keeps_bytes = False
        wanted, opposite = (Serializer, Deserializer) if encodes else (Deserializer, Serializer)
        fix = (
            f'{field}_codec={codec!r}: give "bytes", "text", "json", or a confluent-kafka '
            f"{wanted.__name__}, which is called with (data, context)"
        )
        if isinstance(codec, str):
            name = codec.strip().lower()
            if name not in _ENCODERS:
                raise ValueError(fix)
            self.named = (_ENCODERS if encodes else _DECODERS)[name]
            self.keeps_bytes = name == "bytes"
        elif isinstance(codec, type | opposite) or not _takes_two(codec):
            raise TypeError(fix)
        else:
            self.custom = codec

    def encode(self, data: Any, topic: str, headers: Any) -> bytes | None:
        if data is None:
            return None
        try:
            if self.named:
                return self.named(data)  # type: ignore[no-any-return]
            return self.custom(data, SerializationContext(topic, self._part, headers))  # type: ignore[no-any-return]
        except Exception as error:
            error.add_note(f"while {self.field}_codec encoded a message for {topic!r}")
            raise

    def decode(self, data: bytes | None, message: Any) -> Any:
        if data is None or self.keeps_bytes:
            return data
        try:
            if self.named:
                return self.named(data)
            return self.custom(data, SerializationContext(message.topic, self._part, message.headers))
        except Exception as error:
            raise DecodeError(
                f"{self.field}_codec can't read the {self.field} of {message!r}: {error}. "
                "Correct the codec, or set such messages aside with dead_letter="
            ) from error


def _takes_two(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        return False
    return True
