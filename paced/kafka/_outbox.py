"""librdkafka's producer, and the account of what it has and hasn't delivered.

Every message put in gets exactly one report, on its receipt: delivered, or failed.
"""

import asyncio
import dataclasses
import logging
import threading
import time
from concurrent.futures import Future
from types import MethodType
from typing import Any, NamedTuple, Self

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from paced.kafka import _settings
from paced.kafka._record import Record, Sendable, as_record

# Topic, value, key, partition, timestamp, headers, and what they were made from.
Parcel = tuple[str, bytes | None, bytes | None, int, int, Any, Sendable]
Failure = tuple[Parcel, KafkaError]

FULL_WAIT = 0.01  # seconds between two tries at a full buffer
METADATA_TIMEOUT = 30.0
METADATA_AGE = 60.0

_CLOSED = "the producer is closed"


class Delivery(NamedTuple):
    """Where a message was written."""

    topic: str
    partition: int
    offset: int


class DeliveryError(Exception):
    """Messages that the broker didn't confirm: `undelivered` has the records, and `errors` why, in step."""

    def __init__(self, undelivered: list[Record], errors: list[KafkaError]) -> None:
        super().__init__(undelivered, errors)
        self.undelivered = undelivered
        self.errors = errors

    @classmethod
    def of(cls, failures: list[Failure]) -> Self:
        records = [dataclasses.replace(as_record(parcel[-1]), topic=parcel[0]) for parcel, _ in failures]
        return cls(records, [error for _, error in failures])

    def __reduce__(self) -> tuple[Any, ...]:
        """An older confluent-kafka can't pickle its errors."""
        return _restore, (self.undelivered, [(error.code(), error.str()) for error in self.errors])

    def __str__(self) -> str:
        count = len(self.undelivered)
        return (
            f"{count:,} {'message was' if count == 1 else 'messages were'} not delivered; the first, for "
            f"{self.undelivered[0].topic!r}: {self.errors[0].str()}. They are in this error's `undelivered`"
        )


def _restore(undelivered: list[Record], errors: list[tuple[int, str]]) -> DeliveryError:
    return DeliveryError(undelivered, [KafkaError(*error) for error in errors])


class Receipt:
    """Messages that are waited for together. `done` resolves once it is sealed and all are reported."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self.last: Any = None  # librdkafka's message, of the latest delivery
        self.done: Future[None] = Future()
        self.done.set_running_or_notify_cancel()  # so that a cancelled waiter can't cancel it for all
        self.sent = 0  # changed under the outbox's lock
        self._reported = 0  # changed by the reporting thread
        self._sealed = False
        self._finishing = threading.Lock()

    def report(self, parcel: Parcel, error: KafkaError | None, message: Any) -> None:
        if error is None:
            self.last = message
        else:
            self.failures.append((parcel, error))
        self._reported += 1
        if self._sealed:
            self._finish()

    def seal(self) -> Future[None]:
        """Say that no more messages will join."""
        self._sealed = True
        self._finish()
        return self.done

    def _finish(self) -> None:
        if self._reported >= self.sent and self._finishing.acquire(blocking=False):
            self.done.set_result(None)


class Outbox:
    def __init__(self, servers: _settings.Servers, config: _settings.Config | None) -> None:
        settings = _settings.for_producer(servers, _settings.producer_part(config))
        self._client = _settings.connect(confluent_kafka.Producer, settings)
        self._lock = threading.Lock()
        self._partitions: dict[str | None, tuple[int, float]] = {}  # with when to ask again
        self.buffered = Receipt()  # for messages that come with none of their own
        self._refusing = self._ending = False
        self._thread = threading.Thread(target=self._report, name="paced-kafka-producer", daemon=True)
        self._thread.start()

    def offer(self, parcels: list[Parcel], receipt: Receipt | None = None) -> list[Parcel]:
        """Hand messages to librdkafka, in order. Return those that its buffer has no room for."""
        with self._lock:
            if self._refusing:
                raise ValueError(_CLOSED)
            receipt = receipt or self.buffered
            produce, report = self._client.produce, receipt.report
            for index, parcel in enumerate(parcels):
                topic, value, key, partition, timestamp, headers, _ = parcel
                try:  # MethodType is `partial`, in one allocation where that makes three
                    produce(
                        topic, value, key, partition, MethodType(report, parcel), None, timestamp, headers
                    )
                except BufferError:
                    return parcels[index:]
                except KafkaException as error:
                    receipt.failures.append((parcel, error.args[0]))
                else:
                    receipt.sent += 1
        return []

    def put(self, parcels: list[Parcel], receipt: Receipt | None = None) -> None:
        while parcels := self.offer(parcels, receipt):
            time.sleep(FULL_WAIT)

    async def aput(self, parcels: list[Parcel], receipt: Receipt | None = None) -> None:
        while parcels := self.offer(parcels, receipt):
            await asyncio.sleep(FULL_WAIT)

    def cut(self) -> Receipt:
        """The sealed receipt for what was buffered since the last cut."""
        with self._lock:
            receipt, self.buffered = self.buffered, Receipt()
        receipt.seal()
        return receipt

    def knows_partitions(self, topic: str | None) -> bool:
        return topic in self._partitions and time.monotonic() < self._partitions[topic][1]

    def partitions(self, topic: str) -> int:
        """How many the topic has. While the brokers can't say, the last answer stands."""
        if self._refusing:
            raise ValueError(_CLOSED)
        if not self.knows_partitions(topic):
            count, _ = self._partitions.get(topic, (0, 0))
            try:
                count = self._count_partitions(topic, 1 if count else METADATA_TIMEOUT)
            except KafkaException as error:
                if not count:
                    error.add_note(f"while asking how many partitions {topic!r} has")
                    raise
            self._partitions[topic] = count, time.monotonic() + METADATA_AGE
        return self._partitions[topic][0]

    def close(self, timeout: float | None) -> None:
        """Deliver what can be delivered in time, and report the rest as failed."""
        with self._lock:
            self._refusing = True
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            while len(self._client) and (deadline is None or time.monotonic() < deadline):
                time.sleep(FULL_WAIT / 5)
        finally:
            self._client.purge()
            self._ending = True
            self._thread.join()
            del self._client  # its connections close with it

    def _count_partitions(self, topic: str, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while True:
            found = self._client.list_topics(topic, timeout=timeout).topics[topic]
            if found.error is None:
                return len(found.partitions)
            # A topic that this very request creates has no leader at first.
            if found.error.code() != KafkaError.LEADER_NOT_AVAILABLE or time.monotonic() > deadline:
                raise KafkaException(found.error)
            time.sleep(10 * FULL_WAIT)

    def _report(self) -> None:
        while not self._ending or len(self._client):
            try:
                self._client.poll(0.05)
            except Exception:  # from a callback in config=, or a fatal error, which fails each message too
                logging.getLogger("paced.kafka").exception("the producer met an error")
