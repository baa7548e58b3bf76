"""One timed run, in a process of its own: `NAME SERVERS COUNT SOURCE [TARGET]`. It prints messages a second.

The clock starts at the first message handled, so joining the group isn't counted. It stops at the last one;
but when paced or the raw client routes, only once every output is delivered.
"""

import sys
import time
import uuid

CONFIG = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 50}
GROUP = f"paced-test-{uuid.uuid4().hex}"


class Tally:
    """The handler: it returns its argument, and notes the time of the first call and the last."""

    def __init__(self, count):
        self.times, self.finish = [], lambda: None
        numbers = iter(range(count - 1, -1, -1))

        def handle(message):
            if next(numbers) in (0, count - 1):
                self.times.append(time.perf_counter())
                if len(self.times) == 2:
                    self.finish()
            return message

        self.handle = handle

    def delivered(self):
        self.times[1] = time.perf_counter()


def paced(tally, servers, count, source, target=None):
    from paced import PacedWorkStream
    from paced.kafka import Consumer, Router

    options = {"group": GROUP, "stop_at_end": True, "config": CONFIG}
    if target:
        Router(servers, **options).route(source, tally.handle, to=target).run()
        tally.delivered()
    else:
        with Consumer(servers, source, **options) as consumer:
            PacedWorkStream(consumer, tally.handle).run()


def paced_loop(tally, servers, count, source):
    from paced.kafka import Consumer

    with Consumer(servers, source, group=GROUP, stop_at_end=True, config=CONFIG) as consumer:
        for message in consumer:
            tally.handle(message).ack()


def raw(tally, servers, count, source, target=None):
    import confluent_kafka

    manual = {"group.id": GROUP, "auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    consumer = confluent_kafka.Consumer({"bootstrap.servers": servers} | CONFIG | manual)
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": servers, "enable.idempotence": True, "queue.buffering.max.messages": 0}
    )
    consumer.subscribe([source])
    for _ in range(count):
        message = tally.handle(consumer.poll(30))
        if target:
            producer.produce(target, message.value(), message.key())
            producer.poll(0)
        consumer.store_offsets(message)
    if target:
        producer.flush()
        tally.delivered()
    consumer.close()


def quixstreams(tally, servers, count, source, target=None):
    from quixstreams import Application
    from quixstreams.models.topics import TopicAdmin, TopicConfig

    # The mock cluster can't describe a topic's configuration.
    TopicAdmin.inspect_topics = lambda _, topic_names, timeout=0: {n: TopicConfig(16, 1) for n in topic_names}
    app = Application(
        servers,
        consumer_group=GROUP,
        auto_offset_reset="earliest",
        consumer_extra_config=CONFIG,
        loglevel=None,
    )
    tally.finish = app.stop
    frame = app.dataframe(app.topic(source, value_deserializer="bytes")).apply(tally.handle)
    if target:
        frame.to_topic(app.topic(target, value_serializer="bytes"))
    app.run()


if __name__ == "__main__":
    name, servers, count, *topics = sys.argv[1:]
    tally = Tally(int(count))
    globals()[name](tally, servers, int(count), *topics)
    first, last = tally.times
    print(int(count) / (last - first))
