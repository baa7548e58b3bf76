"""A stream is a lazy iterator, so itertools can feed it and consume it, even with an endless source."""

import time
from itertools import chain, count, islice, takewhile

from paced import PacedWorkStream


def fetch_page(number):
    """Stands for a paginated API with 6 pages of 3 rows."""
    time.sleep(0.05)
    return [f"row {number}.{row}" for row in range(3)] if number <= 6 else []


with PacedWorkStream(count(1), fetch_page, concurrency=2, work_ms=200, stagger=True) as pages:
    rows = chain.from_iterable(takewhile(bool, pages))
    print("the first four:", list(islice(rows, 4)))
    print("and the rest:", sum(1 for _ in rows))
