"""The router: topics in, through transformers, to topics out."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any, Literal, Self, Unpack

from confluent_kafka import KafkaException

from paced import Options, Pipeline
from paced.kafka import _settings
from paced.kafka._codecs import Codec, Coder
from paced.kafka._consumer import Consumer
from paced.kafka._dead_letters import dead_letter_topic
from paced.kafka._lane import Lane
from paced.kafka._message import Message
from paced.kafka._outbox import Outbox
from paced.kafka._packer import Packer, Partitioner
from paced.kafka._route import Route

logger = logging.getLogger("paced.kafka")

WATCH_EVERY = 0.02  # seconds

_PARTITIONERS: dict[str, Partitioner | None] = {
    "key": None,
    "random": lambda _, partitions: random.randrange(partitions),
}


def pass_through(message: Message) -> Message:
    """A transformer that forwards the key, the value and the headers."""
    return message


def log(message: Message) -> None:
    """A transformer that logs the message to "paced.kafka", at INFO, and sends nothing."""
    logger.info("%r: key=%r value=%r", message, message.key, message.value)


class Router:
    """Reads topics, passes each message through transformers, and writes what they return.

        router = Router("localhost:9092", group="enrich")
        router.route("orders", enrich, to="enriched", rate="200/s")
        router.run()

    A message is acknowledged once all its routes have run and all their outputs are delivered.
    The arguments are `Consumer`'s; `config` may hold the producer's properties too.
    """

    def __init__(
        self,
        servers: _settings.Servers,
        *,
        group: str,
        key_codec: Codec = "bytes",
        value_codec: Codec = "bytes",
        dead_letter: str | None = None,
        stop_at_end: bool = False,
        config: _settings.Config | None = None,
    ) -> None:
        settings = _settings.for_consumer(servers, group, config, stop_at_end=stop_at_end)
        Coder("key", key_codec, encodes=False)
        Coder("value", value_codec, encodes=False)
        self._servers = settings["bootstrap.servers"]
        self._group = group
        self._key_codec = key_codec
        self._value_codec = value_codec
        self._dead_letter = dead_letter
        self._stop_at_end = stop_at_end
        self._config = dict(config or {})
        self._routes: dict[str, list[Route]] = {}
        self._running = threading.Lock()
        self._stopping = False

    def route(
        self,
        source: str | Iterable[str],
        transformer: Callable[[Message], Any],
        to: str | Iterable[str] | None = None,
        *,
        partition: Literal["key", "random"] | Partitioner = "key",
        key_codec: Codec | None = None,
        value_codec: Codec | None = None,
        **options: Unpack[Options],
    ) -> Self:
        """Call `transformer` with each message of `source`, and send its outputs to every topic in `to`.

        The transformer, `def` or `async def`, returns nothing, a (key, value) pair, a `Record`, a
        `Message`, or a list of those. The codecs are for the outputs: by default, the router's if
        those are names. `options` are a stream's: concurrency, rate, retry and the rest.
        """
        if self._running.locked():
            raise RuntimeError("the router is running; add every route before run()")
        sources = _names("source", source)
        destinations = [] if to is None else _names("to", to)
        if not sources:
            raise ValueError(f"source={source!r}: give at least one topic")
        if not callable(transformer):
            raise TypeError(f"transformer={transformer!r}: give a function that takes a message")
        if transformer is pass_through and (both := set(sources) & set(destinations)):
            raise ValueError(f"to={both.pop()!r}: passing a topic through to itself would never end")
        if self._dead_letter is not None:
            dead_letter_topic(self._dead_letter, sources)
        packer = Packer(
            _output_codec("key_codec", key_codec, self._key_codec, destinations),
            _output_codec("value_codec", value_codec, self._value_codec, destinations),
            _partitioner(partition),
        )
        Pipeline[Any, Any](()).map(transformer, **options).close()  # a bad option raises here, not in run()
        for topic in sources:
            self._routes.setdefault(topic, []).append(Route(transformer, destinations, packer, options))
        return self

    def run(self) -> None:
        """Route until `stop()`, a failure, or the end if `stop_at_end`. Then commit and disconnect."""
        if not self._routes:
            raise ValueError("the router has no routes; call route() first")
        if not self._running.acquire(blocking=False):
            raise RuntimeError("the router is already running")
        with ExitStack() as stack:
            stack.callback(self._running.release)
            stack.callback(setattr, self, "_stopping", False)
            outbox = Outbox(self._servers, self._config)
            stack.callback(outbox.close, 0)  # whatever is still in it was not acknowledged
            consumers = {topic: stack.enter_context(self._consumer(topic)) for topic in self._routes}
            lanes = [Lane(consumers[topic], routes, outbox) for topic, routes in self._routes.items()]
            for lane in lanes:
                stack.enter_context(lane)
            self._supervise(lanes)
            for consumer in consumers.values():  # before the first to leave sets off a rebalance
                with suppress(KafkaException):  # close() tries again, and warns
                    consumer.commit()

    def stop(self) -> None:
        """Finish the messages in hand, and let `run()` return. Safe in a signal handler."""
        self._stopping = True

    def _consumer(self, topic: str) -> Consumer:
        """One for each source, so that a slow topic delays no other."""
        config = dict(self._config)
        if "group.instance.id" in config:
            config["group.instance.id"] += f"-{topic}"
        return Consumer(
            self._servers,
            topic,
            group=self._group,
            key_codec=self._key_codec,
            value_codec=self._value_codec,
            dead_letter=self._dead_letter,
            stop_at_end=self._stop_at_end,
            config=config,
        )

    def _supervise(self, lanes: list[Lane]) -> None:
        while True:
            running = [lane for lane in lanes if lane.running()]
            error = next((lane.error for lane in lanes if lane.error), None)
            if not running:
                break
            for lane in running:
                if error:
                    lane.halt()
                elif self._stopping:
                    lane.stop()
            time.sleep(WATCH_EVERY)
        if error:
            raise error


def _names(argument: str, topics: object) -> list[str]:
    return list(dict.fromkeys(_settings.topic_name(argument, name) for name in _settings.listed(topics)))


def _output_codec(argument: str, given: Codec | None, routers: Codec, destinations: list[str]) -> Codec:
    if given is not None:
        return given
    if isinstance(routers, str):
        return routers
    if destinations:
        raise ValueError(f"the router's {argument} only reads; give route() a {argument}= to write with")
    return "bytes"


def _partitioner(partition: str | Partitioner) -> Partitioner | None:
    if callable(partition):
        return partition
    try:
        return _PARTITIONERS[str(partition).strip().lower()]
    except KeyError:
        raise ValueError(
            f'partition={partition!r}: give "key", "random", or a function of (record, number of partitions)'
        ) from None
