"""One source topic of a router: a pipeline with a stage for each route, on a thread of its own.

A stage only buffers its outputs. The pipeline acknowledges to the lane, which holds the message back
until the router has seen those outputs delivered: `gather`, wait for the outbox, `settle`.
"""

import inspect
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from typing import Any, NamedTuple

from paced import Options, Pipeline
from paced.kafka._consumer import Consumer
from paced.kafka._message import Message
from paced.kafka._outbox import FULL_WAIT, DeliveryError, Failure, Outbox
from paced.kafka._packer import Packer
from paced.kafka._record import Record, as_record

MOST_HELD = 50_000  # messages that are transformed and wait for their outputs' delivery


class Route(NamedTuple):
    transformer: Callable[[Message], Any]
    destinations: list[str]
    packer: Packer
    options: Options

    def records(self, result: object) -> list[Record]:
        """What a transformer's result asks to have sent. With nowhere to send it, it is ignored."""
        records = []
        if self.destinations:
            for output in result if isinstance(result, list | Iterator) else (result,):
                if output is not None:
                    records.append(as_record(output) or self._refuse(output))
        return records

    def _refuse(self, output: object) -> Record:
        raise TypeError(
            f"the transformer {getattr(self.transformer, '__name__', self.transformer)} returned "
            f"{repr(output)[:100]}; return nothing, a (key, value) tuple, or a list of them"
        )


class Lane:
    prefetch = True
    serial_by = Consumer.serial_by

    def __init__(self, consumer: Consumer, routes: list[Route], outbox: Outbox) -> None:
        self.error: BaseException | None = None
        self.fail = consumer.fail and self._dead_letter
        self.stop = consumer.stop
        self._consumer = consumer
        self._outbox = outbox
        self._transformed: deque[Message] = deque()
        self._gathered: list[Message] = []
        self._undelivered: dict[Message, list[Failure]] = {}
        self._halted = False
        self._pipeline: Pipeline[Any, Any] = Pipeline(self)
        for route in routes:
            self._pipeline = self._pipeline.map(self._stage(route), **route.options)
        context = copy_context()
        self._thread = threading.Thread(target=context.run, args=[self._run], name="paced-kafka-router")

    # As the pipeline's source

    def __iter__(self) -> Iterator[Message]:
        return self._consumer

    def ack(self, message: Message) -> None:
        self._transformed.append(message)
        while len(self._transformed) >= MOST_HELD and not self._halted:
            time.sleep(FULL_WAIT)

    def _dead_letter(self, message: Message, error: BaseException) -> None:
        assert self._consumer.fail
        if not self._halted:  # then the fault may be ours, and the message is left uncommitted
            self._consumer.fail(message, error)

    # For the router

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self.halt()
        self._thread.join()

    def running(self) -> bool:
        return self._thread.is_alive()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def halt(self) -> None:
        """Start no more work."""
        self._halted = True
        self._consumer.stop()
        self._pipeline.close()

    def gather(self) -> None:
        self._gathered = [self._transformed.popleft() for _ in range(len(self._transformed))]

    def undelivered(self, message: Message, failure: Failure) -> None:
        self._undelivered.setdefault(message, []).append(failure)

    def settle(self) -> None:
        """Acknowledge the gathered messages, but fail those with an output that wasn't delivered."""
        undelivered, ack = self._undelivered, self._consumer.ack
        for message in self._gathered:
            if message not in undelivered:
                ack(message)
                continue
            error = DeliveryError.of(undelivered.pop(message))
            if self.fail:
                self.fail(message, error)
            elif self.error is None:
                error.add_note(f"They are outputs of {message!r}, which is not committed.")
                self.error = error

    def _run(self) -> None:
        try:
            self._pipeline.run()
        except BaseException as error:
            self.error = self.error or error

    def _stage(self, route: Route) -> Callable[[Message], Any]:
        transformer, destinations, packer, _ = route
        outbox = self._outbox

        def transform(message: Message) -> Message | Awaitable[Message]:
            if message.revoked:  # its next owner will route it
                return message
            result = transformer(message)
            if inspect.isawaitable(result):
                return send_later(message, result)
            records = route.records(result)
            for parcel, record in [(packer.pack(r, to, outbox), r) for r in records for to in destinations]:
                while not outbox.offer(parcel, (self, message, record)):
                    self._check_halted()
                    time.sleep(FULL_WAIT)
            return message

        async def send_later(message: Message, result: Awaitable[Any]) -> Message:
            records = route.records(await result)
            parcels = [(await packer.apack(r, to, outbox), r) for r in records for to in destinations]
            for parcel, record in parcels:
                await outbox.aput(parcel, (self, message, record))
            return message

        async def atransform(message: Message) -> Message:
            return message if message.revoked else await send_later(message, transformer(message))

        stage = atransform if inspect.iscoroutinefunction(transformer) else transform
        stage.__name__ = getattr(transformer, "__name__", type(transformer).__name__)
        return stage

    def _check_halted(self) -> None:
        if self._halted:
            raise InterruptedError("the router halted while the producer's buffer was full")
