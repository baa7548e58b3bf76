"""The thread that is the group's member: it polls, pauses, stores offsets and hands partitions over.

librdkafka's consumer is used on this thread alone; other threads `ask` it.
"""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import compress, groupby, repeat
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from paced.kafka import _settings
from paced.kafka._claim import Claim
from paced.kafka._inbox import Inbox
from paced.kafka._message import Fetched

logger = logging.getLogger("paced.kafka")

_Raw: Any = confluent_kafka.Message

TICK = 0.05  # seconds: the longest that the thread waits in one place when all is well
PAUSE_AFTER = 0.5  # a pause throws away what librdkafka has fetched, so a short stall doesn't get one
REQUEST_TIMEOUT = 10.0
SPARE_MEMBER_WAIT = 20.0  # past the handover, before a member with no partitions takes that for the end

# librdkafka recovers from these by itself. Any other error ends the reading.
_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.REQUEST_TIMED_OUT,
}


class Member:
    def __init__(
        self, settings: dict[str, Any], topics: list[str], *, handover: float, connect_timeout: float
    ) -> None:
        self.inbox = Inbox()
        self.claims: dict[tuple[str, int], Claim] = {}  # replaced, never changed, so any thread can read it
        self.stopping = False  # fetch no more
        self.wake = threading.Event()
        self._client = _settings.connect(confluent_kafka.Consumer, settings)
        self._servers = settings["bootstrap.servers"]
        self._topics = topics
        self._stop_at_end = settings["enable.partition.eof"]
        self._handover = min(handover, int(settings.get("max.poll.interval.ms", 300_000)) / 2000)
        self._connect_timeout = connect_timeout
        self._ends: dict[tuple[str, int], int] = {}
        self._assigned_at = math.inf  # infinite while a rebalance owes us an assignment
        self._had_room_at = time.monotonic()
        self._stalled = self._leaving = self._gone = False
        self._filing = threading.Lock()  # held while open offsets and the inbox disagree
        self._lifecycle = threading.Lock()
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="paced-kafka-consumer", daemon=True)

    # For other threads

    def start(self) -> None:
        with self._lifecycle:
            if self._thread.ident is None and not self._gone:
                self._thread.start()

    def ask(self, request: Callable[[], Any]) -> Future[Any]:
        answer: Future[Any] = Future()
        self.start()
        with self._lifecycle:
            if self._gone:
                raise self.inbox.error or ValueError("the consumer is closed")
            self._requests.put((request, answer))
        self.wake.set()
        return answer

    def unacknowledged(self) -> int:
        """How many messages have been read and not acknowledged."""
        with self._filing:
            unread = len(self.inbox.messages)
            return sum(len(claim.open) for claim in self.claims.values()) - unread

    def leave(self) -> None:
        self.stopping = self._leaving = True
        self.wake.set()
        with self._lifecycle:
            self._gone = True
        if self._thread.ident is None:
            self.inbox.end()
            self._client.close()
        else:
            self._thread.join()

    # The loop

    def _run(self) -> None:
        try:
            self._join()
            stored_at = 0.0
            while not self._leaving:
                self.wake.clear()
                self._answer()
                self._fetch()
                if time.monotonic() - stored_at >= TICK:
                    self._store(self.claims.values())
                    stored_at = time.monotonic()
                if not self.inbox.ended and (self.stopping or self._reached_end()):
                    self.inbox.end()
        except BaseException as error:
            self.inbox.end(error)
        finally:
            self._leaving = True
            self.inbox.end()
            self._close()

    def _join(self) -> None:
        deadline = time.monotonic() + self._connect_timeout
        topic = next((name for name in self._topics if not name.startswith("^")), None)
        while not self.stopping:
            try:
                self._client.list_topics(topic, timeout=min(2, self._connect_timeout))
            except KafkaException as error:
                if time.monotonic() >= deadline:
                    raise ConnectionError(
                        f"no Kafka broker answered at {self._servers} in {self._connect_timeout:g} s "
                        f"({error.args[0].str()}); check the address, and the security settings in config="
                    ) from None
            else:
                self._client.subscribe(
                    self._topics, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
                )
                return

    def _close(self) -> None:
        with self._lifecycle:
            self._gone = True
        while not self._requests.empty():
            self._requests.get()[1].set_exception(self.inbox.error or ValueError("the consumer is closed"))
        try:
            self.try_to_commit()
        finally:
            self._client.close()

    def _answer(self) -> None:
        while not self._requests.empty():
            request, answer = self._requests.get()
            try:
                answer.set_result(request())
            except Exception as error:
                answer.set_exception(error)

    def _fetch(self) -> None:
        room, now = self.inbox.room(), time.monotonic()
        if room > 0:
            self._had_room_at = now
        if self._stalled:
            self._stalled = room < self.inbox.capacity / 2
        else:
            self._stalled = now - self._had_room_at > PAUSE_AFTER
        idle = self._stalled or self.inbox.ended
        self._set_paused([c for c in self.claims.values() if not c.paused and (idle or c.at_end)], True)
        self._set_paused([c for c in self.claims.values() if c.paused and not (idle or c.at_end)], False)
        if idle or room < self.inbox.capacity / 4:
            if self.wake.wait(TICK):
                return
            room = self.inbox.room()
        if idle:
            self._file(self._client.consume(1, 0))
        elif room > 0:  # consume() waits for as many as it is asked for, so only ask for one when waiting
            self._had_room_at = time.monotonic()  # though this may fill it again before the next look
            self._file(self._client.consume(room, 0) or self._client.consume(1, TICK))

    def _set_paused(self, claims: list[Claim], paused: bool) -> None:
        if claims:
            change = self._client.pause if paused else self._client.resume
            change([TopicPartition(claim.topic, claim.partition) for claim in claims])
            for claim in claims:
                claim.paused = paused

    def _file(self, fetched: list[Any]) -> None:
        if not fetched:
            return
        messages: list[Fetched] = []
        with self._filing:
            if any(errors := list(map(_Raw.error, fetched))):
                events = list(compress(fetched, errors))
                fetched = [raw for raw, error in zip(fetched, errors, strict=True) if error is None]
            else:
                events = []
            start = 0
            for place, run in groupby(
                zip(map(_Raw.topic, fetched), map(_Raw.partition, fetched), strict=True)
            ):
                end = start + len(list(run))
                if (claim := self.claims.get(place)) and not claim.at_end:
                    raws = fetched[start:end]
                    messages += map(Fetched, raws, repeat(claim), claim.admit(list(map(_Raw.offset, raws))))
                start = end
            if messages:
                self.inbox.add(messages, sum(map(len, fetched)) // len(fetched))
        for event in events:
            self._note(event)

    def _note(self, event: Any) -> None:
        error, topic = event.error(), event.topic()
        if error.code() == KafkaError._PARTITION_EOF:
            if claim := self.claims.get((topic, event.partition())):
                claim.at_end = True
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            if topic in self._topics and (self._stop_at_end or not topic.startswith("^")):
                missing = f"no topic at {self._servers} matches {topic!r}; correct that, or create the topic"
                self.inbox.end(LookupError(missing))
            else:  # a pattern's topics come and go
                logger.warning("%s", error.str())
        elif not error.fatal() and (error.retriable() or error.code() in _PASSING):
            logger.warning("%s", error.str())
        else:
            self.inbox.end(KafkaException(error))

    def _reached_end(self) -> bool:
        if not self._stop_at_end or self._assigned_at == math.inf:
            return False
        if self.claims:
            return all(claim.at_end for claim in self.claims.values())
        # A newcomer is first assigned nothing, while the others hand its share over.
        return time.monotonic() - self._assigned_at > self._handover + SPARE_MEMBER_WAIT

    # Offsets

    def _store(self, claims: Iterable[Claim]) -> None:
        """Tell librdkafka what is safe. It commits that each second, and when it gives up a partition."""
        for claim in claims:
            offset = claim.safe_offset()
            if offset is not None and offset != claim.stored:
                try:
                    self._client.store_offsets(offsets=[TopicPartition(claim.topic, claim.partition, offset)])
                except KafkaException as error:
                    if error.args[0].code() != KafkaError._STATE:  # the partition is being taken away
                        raise
                else:
                    claim.stored = offset

    def commit(self) -> None:
        deadline = time.monotonic() + REQUEST_TIMEOUT
        while offsets := [
            TopicPartition(claim.topic, claim.partition, offset)
            for claim in self.claims.values()
            if (offset := claim.safe_offset()) is not None
        ]:
            try:
                self._store(self.claims.values())
                for committed in self._client.commit(offsets=offsets, asynchronous=False):
                    if committed.error:
                        raise KafkaException(committed.error)
                return
            except KafkaException as error:
                if error.args[0].code() != KafkaError.REBALANCE_IN_PROGRESS or time.monotonic() > deadline:
                    raise
            self._file(self._client.consume(1, 0))  # a rebalance ends only if we poll
            time.sleep(5 * TICK)

    def try_to_commit(self) -> None:
        try:
            self.commit()
        except KafkaException as error:
            logger.warning("the last offsets were not committed, so some messages will come again: %s", error)

    def seek(self, to: int | str, topic: str | None, partition: int | None) -> None:
        chosen = [
            c for c in self.claims.values() if topic in (None, c.topic) and partition in (None, c.partition)
        ]
        if not chosen:
            raise LookupError(
                f"topic={topic!r}, partition={partition!r}: this consumer holds only {sorted(self.claims)}"
            )
        for place in [self._resolve(claim, to) for claim in chosen]:
            self._seek(place)
            old = self.claims[place.topic, place.partition]
            new = Claim(old.topic, old.partition, old.end)
            new.next, new.paused = place.offset, old.paused
            with self._filing:
                self.inbox.withdraw({old})
                self.claims = {**self.claims, (old.topic, old.partition): new}
        with self.inbox.changed:
            self.inbox.ended = self.stopping or self.inbox.error is not None
        self.commit()  # librdkafka's own commits never go backwards

    def _resolve(self, claim: Claim, to: int | str) -> TopicPartition:
        first, end = self._watermarks(claim.topic, claim.partition)
        offset = to if isinstance(to, int) else first if to == "beginning" else end
        if not first <= offset <= end:
            raise ValueError(f"to={to}: {claim.topic}[{claim.partition}] has offsets from {first} to {end}")
        return TopicPartition(claim.topic, claim.partition, offset)

    def _seek(self, place: TopicPartition) -> None:
        deadline = time.monotonic() + REQUEST_TIMEOUT
        while True:
            try:
                return self._client.seek(place)
            except KafkaException as error:  # _STATE: just assigned, and not yet being fetched
                if error.args[0].code() != KafkaError._STATE or time.monotonic() > deadline:
                    raise
            time.sleep(TICK)

    def _watermarks(self, topic: str, partition: int) -> tuple[int, int]:
        marks = self._client.get_watermark_offsets(TopicPartition(topic, partition), timeout=REQUEST_TIMEOUT)
        if marks is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return marks

    # Rebalances. librdkafka calls these from inside consume() and close().

    def _assigned(self, _: object, partitions: list[TopicPartition]) -> None:
        places = [(place.topic, place.partition) for place in partitions]
        if self._stop_at_end:
            try:
                for place in places:
                    if place not in self._ends:
                        self._ends[place] = self._watermarks(*place)[1]
            except KafkaException as error:
                logger.warning("the end of %s[%d] is unknown; reading until caught up: %s", *place, error)
        self.claims = self.claims | {
            place: Claim(*place, self._ends.get(place, math.inf)) for place in places
        }
        self._assigned_at = time.monotonic()

    def _revoked(self, _: object, partitions: list[TopicPartition]) -> None:
        self._release(partitions, still_ours=True)

    def _lost(self, _: object, partitions: list[TopicPartition]) -> None:
        self._release(partitions, still_ours=False)

    def _release(self, partitions: list[TopicPartition], *, still_ours: bool) -> None:
        """Let work in flight finish first, so that the next owner neither repeats nor overtakes it."""
        claims = {claim for p in partitions if (claim := self.claims.get((p.topic, p.partition)))}
        with self._filing:
            unread = self.inbox.withdraw(claims)
            self.claims = {place: claim for place, claim in self.claims.items() if claim not in claims}
        if not self.claims:
            self._assigned_at = math.inf
        if still_ours:
            deadline = time.monotonic() + self._handover
            while not self._leaving and time.monotonic() < deadline:
                if sum(len(claim.open) for claim in claims) <= unread:
                    break
                time.sleep(TICK / 5)
            self._store(claims)
        if not self._gone:
            for claim in claims:
                claim.revoked = True
            self._set_paused([claim for claim in claims if claim.paused], False)
