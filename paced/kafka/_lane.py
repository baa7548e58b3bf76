"""One source topic of a router, on two threads.

The first runs a pipeline with a stage for each route. The pipeline acknowledges to the lane, not to the
consumer. The second takes those messages in rounds: it sends their outputs, waits for the broker, and only
then acknowledges them. A message that fails in a route sends nothing.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextvars import copy_context
from itertools import chain, repeat
from typing import Any

from paced import Pipeline
from paced.kafka._consumer import Consumer
from paced.kafka._message import Message
from paced.kafka._outbox import FULL_WAIT, DeliveryError, Failure, Outbox, Parcel, Receipt
from paced.kafka._route import Route

MOST_MESSAGES = 5000  # in a round
MOST_BYTES = 32 * 2**20
SAMPLE = 16  # one message in this many is measured
IDLE_WAIT = 0.01


class Lane:
    prefetch = True
    serial_by = Consumer.serial_by

    def __init__(self, consumer: Consumer, routes: list[Route], outbox: Outbox) -> None:
        self.error: BaseException | None = None
        self.fail = self._dead_letter if consumer.fail else None
        self.stop = consumer.stop
        self._consumer = consumer
        self._outbox = outbox
        self._outputs: dict[Message, list[Parcel]] = {}
        self._transformed: deque[Message] = deque()
        self._room = 16  # for transformed messages; small until their size is known
        self._taken = threading.Event()
        self._abandoned = threading.Event()
        self._sender_gone = False
        self._pipeline: Pipeline[Any, Any] = Pipeline(self)
        for route in routes:
            self._pipeline = self._pipeline.map(route.stage(outbox, self._outputs), **route.options)
        self._transforming = self._thread(self._pipeline.run)
        self._sending = self._thread(self._send)

    # As the pipeline's source

    def __iter__(self) -> Iterator[Message]:
        return self._consumer

    def ack(self, message: Message) -> None:
        self._transformed.append(message)
        while len(self._transformed) >= self._room and not self._sender_gone:
            self._taken.wait(IDLE_WAIT)
            self._taken.clear()

    def _dead_letter(self, message: Message, error: BaseException) -> None:
        assert self._consumer.fail
        self._outputs.pop(message, None)
        self._consumer.fail(message, error)

    # For the router

    def __enter__(self) -> None:
        self._transforming.start()
        self._sending.start()

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self.halt()
        self._transforming.join()
        self._sending.join()

    def running(self) -> bool:
        return self._sending.is_alive()

    def halt(self) -> None:
        """Start no more work. What is transformed is still sent."""
        self._pipeline.close()
        self._consumer.stop()

    def _thread(self, job: Callable[[], object]) -> threading.Thread:
        def run() -> None:
            try:
                job()
            except BaseException as error:
                self.error = self.error or error

        return threading.Thread(target=copy_context().run, args=[run], name="paced-kafka-router", daemon=True)

    # Sending

    def _send(self) -> None:
        try:
            while not self._abandoned.is_set():
                more_to_come = self._transforming.is_alive()
                if messages := [self._transformed.popleft() for _ in range(len(self._transformed))]:
                    self._send_round(messages)
                elif more_to_come:
                    time.sleep(IDLE_WAIT)
                else:
                    return
        finally:
            self._sender_gone = True

    def _send_round(self, messages: list[Message]) -> None:
        outputs = list(map(self._outputs.pop, messages, repeat(())))
        parcels = list(chain.from_iterable(outputs))
        size = sum(len(message.raw_value or b"") for message in messages[::SAMPLE])
        size += sum(len(parcel[1] or b"") for parcel in parcels[::SAMPLE])
        self._room = max(2, min(MOST_MESSAGES, MOST_BYTES * len(messages[::SAMPLE]) // (size + 1)))
        self._taken.set()
        receipt = Receipt()
        while parcels := self._outbox.offer(parcels, receipt):
            if self._abandoned.wait(FULL_WAIT):
                return
        while not wait([receipt.seal()], 5 * IDLE_WAIT).done:
            if self._abandoned.is_set():
                return
        if not receipt.failures:
            for message in messages:
                message.ack()
            return
        errors = {id(parcel): error for parcel, error in receipt.failures}
        for message, sent in zip(messages, outputs, strict=True):
            self._settle(message, [(parcel, errors[id(parcel)]) for parcel in sent if id(parcel) in errors])

    def _settle(self, message: Message, failures: list[Failure]) -> None:
        if not failures:
            return message.ack()
        error = DeliveryError.of(failures)
        if not self.fail:
            error.add_note(f"They are outputs of {message!r}, which is not committed.")
            raise error
        self.fail(message, error)
