"""Where a consumer sets aside the messages that failed."""

import logging
import re

from paced.kafka import _settings
from paced.kafka._message import Message
from paced.kafka._producer import Producer
from paced.kafka._record import Record

logger = logging.getLogger("paced.kafka")

FORMAT_VERSION = 1
LONGEST_ERROR = 1000  # characters


def dead_letter_topic(topic: str, subscription: list[str]) -> str:
    topic = _settings.topic_name("dead_letter", topic)
    for read in subscription:
        if re.match(read, topic) if read.startswith("^") else read == topic:
            raise ValueError(
                f"dead_letter={topic!r}: it is read as {read!r}, so a failed message would go round "
                "for ever; choose another topic"
            )
    return topic


class DeadLetters:
    def __init__(self, servers: str, topic: str, config: _settings.Config | None) -> None:
        self._topic = topic
        # Whatever could be read can be written: the size is for the broker to refuse.
        defaults = {"linger.ms": 0, "message.max.bytes": 1_000_000_000}
        self._producer = Producer(servers, topic, config=defaults | _settings.producer_part(config))

    def take(self, messages: list[Message], error: BaseException) -> None:
        """Acknowledge the messages once the dead-letter topic has them."""
        reason = f"{type(error).__name__}: {error}"[:LONGEST_ERROR]
        self._producer([self._letter(message, reason) for message in messages])
        for message in messages:
            logger.warning("%r went to %s: %s", message, self._topic, reason)
            message.ack()

    def close(self) -> None:
        self._producer.close()

    @staticmethod
    def _letter(message: Message, reason: str) -> Record:
        facts = {
            "version": FORMAT_VERSION,
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "error": reason,
        }
        added = [(f"paced.{name}", str(fact).encode(errors="replace")) for name, fact in facts.items()]
        return Record(message.raw_value, message.raw_key, headers=[*message.headers, *added])
