"""A member of a group, in its own process. It prints each number that it handles, with the time."""

import json
import os
import signal
import sys
import time

from paced import PacedWorkStream, Rate
from paced.kafka import Consumer


def main(servers, topic, group, config, rate, store=None):
    def handle(message):
        started = time.time()
        time.sleep(0.3 if int(message.value) % 97 == 0 else 0.005)  # later ones finish first
        os.write(1, f"{int(message.value)} {started}\n".encode())

    rate = Rate(rate, name=group, store=store) if store else rate
    with Consumer(servers, topic, group=group, config=config) as consumer:
        signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
        PacedWorkStream(consumer, handle, concurrency=8, rate=rate, ordered=False).run()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
