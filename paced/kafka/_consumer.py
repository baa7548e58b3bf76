"""The consumer: an acknowledging source of messages."""

import atexit
import contextlib
import logging
import re
import time
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, Self

from paced import _checks
from paced.kafka import _settings
from paced.kafka._batches import Batches
from paced.kafka._closable import Closable
from paced.kafka._codecs import Codec, Coder, DecodeError
from paced.kafka._dead_letters import DeadLetters, dead_letter_topic
from paced.kafka._member import REQUEST_TIMEOUT, TICK, Member
from paced.kafka._message import Message, Undecoded

logger = logging.getLogger("paced.kafka")

ACK_WAIT = 5.0  # seconds that a reader at `max_unacked` waits for an acknowledgement
STRIDE = 500  # messages read between two looks at the bounds

_PLACES = {"beginning": "beginning", "earliest": "beginning", "end": "end", "latest": "end"}

Topic = str | re.Pattern[str]


class UnacknowledgedError(RuntimeError):
    """`max_unacked` messages have been read, and none of them gets acknowledged."""


class Consumer(Closable):
    """Messages from Kafka topics, as a member of a consumer group, each at least once.

    Reading commits nothing. An offset is committed when its message, and every one before it in the
    partition, has been acknowledged. A stream or pipeline does that itself, and also keeps the messages
    of one key in order:

        with Consumer("localhost:9092", ["orders"], group="billing") as orders:
            PacedWorkStream(orders, bill, concurrency=32, rate="200/s").run()

    Any other reader calls `message.ack()`. A thread of the consumer's own polls from the first read
    on, so no pace is too slow for the group.

    Args:
        servers: "host:port", or several.
        topics: Names, and patterns (compiled, or text that begins with "^").
        key_codec, value_codec: "bytes", "text", "json", or a confluent-kafka deserializer.
        dead_letter: A topic for the messages that fail. Without one, a failure stops the run.
        stop_at_end: End when the messages that were there at the start have been read.
        max_unacked: The most messages read and not acknowledged.
        handover: Seconds that a rebalance waits for the work in flight.
        connect_timeout: Seconds to wait for a broker at the start. Later outages are waited out.
        config: librdkafka's properties.
    """

    prefetch = True
    serial_by: Callable[[Message], Hashable] = attrgetter("order")

    def __init__(
        self,
        servers: _settings.Servers,
        topics: Topic | Iterable[Topic],
        *,
        group: str,
        key_codec: Codec = "bytes",
        value_codec: Codec = "bytes",
        dead_letter: str | None = None,
        stop_at_end: bool = False,
        max_unacked: int = 100_000,
        handover: float = 10.0,
        connect_timeout: float = 30.0,
        config: _settings.Config | None = None,
    ) -> None:
        max_unacked = _checks.whole("max_unacked", max_unacked)
        handover = _checks.seconds("handover", handover, zero=True)
        connect_timeout = _checks.seconds("connect_timeout", connect_timeout)
        subscription = _settings.subscription(topics)
        settings = _settings.for_consumer(
            servers, group, _settings.consumer_part(config), stop_at_end=stop_at_end
        )
        self._keys = Coder("key", key_codec, encodes=False)
        self._values = Coder("value", value_codec, encodes=False)
        self._decodes = not (self._keys.keeps_bytes and self._values.keeps_bytes)
        self._max_unacked = max_unacked
        self._connect_timeout = connect_timeout
        self._allowance = 0  # messages that may be read before the next look at the bounds
        self._drained = self._closed = self._has_stream = False
        if dead_letter is not None:
            dead_letter = dead_letter_topic(dead_letter, subscription)
        self._member = Member(settings, subscription, handover=handover, connect_timeout=connect_timeout)
        self._pop = self._member.inbox.messages.popleft
        self._dead_letters = (
            DeadLetters(settings["bootstrap.servers"], dead_letter, config) if dead_letter else None
        )
        atexit.register(self.close)

    def __iter__(self) -> Self:
        return self

    def _read(self, timeout: float | None = None) -> Message | None:
        """The next message, or None after `timeout` seconds. At the end it raises StopIteration."""
        member = self._member
        while True:
            if (self._allowance <= 0 or member.stopping) and not self._wait(timeout):
                return None
            try:
                message = self._pop()
            except IndexError:
                self._allowance = 0
                continue
            self._allowance -= 1
            if not self._decodes:
                return message
            try:
                message.key = self._keys.decode(message.key, message)
                message.value = self._values.decode(message.value, message)
            except DecodeError as error:
                if self._dead_letters is None:
                    return Undecoded(message, self._keys, self._values)
                self._dead_letters.take([message], error)  # here, so that it can't spoil a batch
            else:
                return message

    if TYPE_CHECKING:

        def __next__(self) -> Message: ...

    else:
        __next__ = _read  # with no timeout it never returns None

    def batches(self, size: int, *, within_ms: float = 100) -> Batches:
        """An acknowledging source of lists, each of up to `size` messages of one partition, in order."""
        return Batches(self._read, self.ack, self._meet_stream, size, within_ms)

    def ack(self, message: Message) -> None:
        """As `message.ack()`. After the end, the last acknowledgement also waits for the commit."""
        message.ack()
        if self._drained:
            self._commit_if_settled()

    @property
    def fail(self) -> Callable[[Message, BaseException], None] | None:
        """`fail(message, error)` sends it to the dead-letter topic and acknowledges it. None without one."""
        return self._fail if self._meet_stream() else None

    def commit(self) -> None:
        """Commit what has been acknowledged now, and wait for the broker's answer."""
        self._member.ask(self._member.commit).result()

    def assignment(self) -> list[tuple[str, int]]:
        """The (topic, partition) pairs that this consumer holds now."""
        return sorted(self._member.claims)

    def seek(
        self, to: int | Literal["beginning", "end"], *, topic: str | None = None, partition: int | None = None
    ) -> None:
        """Go on from an offset, and commit it: in every partition held, or those of `topic` and `partition`.

        Before the first read, it joins the group and waits for its partitions.
        """
        place = _PLACES.get(to.strip().lower()) if isinstance(to, str) else to
        if not isinstance(place, int | str) or isinstance(place, bool):
            raise ValueError(f'to={to!r}: give an offset, "beginning" or "end"')
        member = self._member
        member.start()
        deadline = time.monotonic() + self._connect_timeout + 2 * REQUEST_TIMEOUT
        while not member.claims and not member.inbox.ended and time.monotonic() < deadline:
            time.sleep(TICK)
        if member.inbox.error:
            raise member.inbox.error
        member.ask(lambda: member.seek(place, topic, partition)).result()
        self._drained = False

    def stop(self) -> None:
        """End the messages. A stream finishes those it has read, they are committed, and its run returns.

        It takes no lock and doesn't wait, so a signal handler or any thread can call it.
        """
        self._member.stopping = True

    def close(self) -> None:
        """Commit what has been acknowledged, and leave the group."""
        if self._closed:
            return
        self._closed = True
        atexit.unregister(self.close)
        unacknowledged = self._member.unacknowledged()
        self._member.leave()
        if unacknowledged > 0 and self._drained:
            logger.warning(
                "%d messages were read and not acknowledged, so the group will get them again", unacknowledged
            )
        if self._dead_letters:
            self._dead_letters.close()

    def _meet_stream(self) -> DeadLetters | None:
        """Only a stream looks up `fail`. It acknowledges by itself, so a long wait is no mistake."""
        self._has_stream = True
        return self._dead_letters

    def _fail(self, message: Message, error: BaseException) -> None:
        assert self._dead_letters
        self._dead_letters.take([message], error)
        self.ack(message)

    def _wait(self, timeout: float | None) -> bool:
        """Wait until there is a message that may be read, and renew the allowance."""
        member, inbox = self._member, self._member.inbox
        member.start()
        if inbox.room() >= inbox.capacity / 4:
            member.wake.set()
        with inbox.changed:
            if not inbox.changed.wait_for(lambda: inbox.messages or inbox.ended or member.stopping, timeout):
                return False
            exhausted = not inbox.messages
        if not (member.stopping or exhausted):
            self._allowance = min(STRIDE, inbox.capacity // 4 + 1, self._wait_for_acks())
        if inbox.error and exhausted and not member.stopping:
            raise inbox.error
        if member.stopping or exhausted:
            self._drained = True
            self._commit_if_settled()
            raise StopIteration
        return True

    def _wait_for_acks(self) -> int:
        deadline = time.monotonic() + ACK_WAIT
        while (allowed := self._max_unacked - self._member.unacknowledged()) <= 0:
            if self._member.stopping:
                break
            if time.monotonic() > deadline:
                held = f"{self._max_unacked:,} messages have been read and not acknowledged"
                if not self._has_stream:
                    raise UnacknowledgedError(
                        f"{held}, so their offsets can't be committed. Call message.ack() when each is done, "
                        "or give the consumer itself to a stream or pipeline. If so many are meant to be in "
                        "flight, raise max_unacked"
                    )
                logger.warning("%s; reading waits for them. To have more in flight, raise max_unacked", held)
                deadline += 12 * ACK_WAIT
            time.sleep(TICK / 5)
        return allowed

    def _commit_if_settled(self) -> None:
        if not self._closed and self._member.unacknowledged() <= 0:
            # In an outage, or if it closes meanwhile, the commit is left to close().
            with contextlib.suppress(TimeoutError, ValueError):
                self._member.ask(self._member.try_to_commit).result(REQUEST_TIMEOUT)
