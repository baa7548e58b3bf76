"""Draw the pictures in this folder from real runs: python docs/images/draw.py"""

import time
from pathlib import Path

from paced import PacedWorkStream, Retry, Throttled


def stalls(item):
    """The server stalls from 2 s to 3.4 s, and then answers everyone at once."""
    elapsed = time.monotonic() - began
    time.sleep(3.4 - elapsed if 1.9 < elapsed < 3.4 else 0.3)


def struggles(item):
    time.sleep(0.25)
    if error := troubles.pop(item, None):
        raise error


troubles = {5: ConnectionError(), 22: Throttled(retry_after=1)}
padded = {"concurrency": 4, "work_ms": 1000}
for file, name, work, count, options in [
    ("padded", "concurrency=4, work_ms=1000", stalls, 24, padded),
    ("staggered", "concurrency=4, work_ms=1000, stagger=True", stalls, 24, {**padded, "stagger": True}),
    (
        "throttled",
        'rate="10/s", with a retry and a throttle',
        struggles,
        50,
        {"rate": 10, "retry": Retry(OSError)},
    ),
]:
    stream = PacedWorkStream(range(count), work, name=name, record=True, **options)
    began = time.monotonic()
    stream.run()
    stream.record.plot(Path(__file__).with_name(f"{file}.png"))
