"""Load a CSV of orders into SQLite: parse, look up at a pace, and save in batches.

    python examples/csv_to_sqlite.py [orders.csv [orders.db]]

The file is UTF-8, with a header that names id, country and amount. Rows that can't be read are listed by
line, and the rest are loaded. With no file, it makes a sample.
"""

import csv
import re
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from paced import Pipeline, count_tag

COLUMNS = ("id", "country", "amount")


def read(file):
    """Yield (line number, header, fields) for each row that isn't empty."""
    header, line = None, 0
    for line, text in enumerate(file, 1):  # noqa: B007 - a title may stand above the header
        delimiter = max(",;\t|", key=text.count)
        names = [
            name.strip().lower()
            for name in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        ]
        if all(names.count(column) == 1 for column in COLUMNS):
            header = names
            break
    if header is None:
        sys.exit(f"{file.name}: no header with one each of {', '.join(COLUMNS)}")
    rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for fields in rows:
        if any(field.strip() for field in fields):
            yield line + rows.line_num, header, [field.strip() for field in fields]


def parse(row):
    _, header, fields = row
    order = dict(zip(header, fields, strict=False))
    if any(fields[len(header) :]) or not all(order.get(column) for column in COLUMNS):
        raise ValueError(f"expected {', '.join(COLUMNS)}, got {fields}")
    if not re.fullmatch(r"[-+]?\d+(\.\d\d?|\.\d+[eE][-+]?\d\d?)?", order["amount"]):
        raise ValueError(f"amount {order['amount']!r} is not a number like 1234.50")
    cents = Decimal(order["amount"]) * 100
    if cents % 1:
        raise ValueError(f"amount {order['amount']!r} is not a whole number of cents")
    return int(order["id"].removesuffix(".0")), order["country"].upper(), int(cents)


def add_region(order):
    time.sleep(0.02)  # stands for a call to a rate-limited service
    return *order, "EU" if order[1] in ("DE", "FR") else "other"


def load(source, target):
    with (
        open(source, newline="", encoding="utf-8-sig") as file,
        closing(sqlite3.connect(target, check_same_thread=False)) as database,
    ):
        database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, country, cents, region)")

        def save(orders):
            with database:
                database.executemany("INSERT OR REPLACE INTO orders VALUES (?, ?, ?, ?)", orders)
            count_tag("saved", len(orders))

        pipeline = (
            Pipeline(read(file))
            .map(parse, concurrency=1)
            .map(add_region, concurrency=16, rate="500/s")
            .batch(100, within_ms=500)
            .map(save, concurrency=1)
        )
        with pipeline:
            for outcome in pipeline.outcomes():
                if not outcome.ok:
                    pipeline.count_tag("rejected")
                    print(f"line {outcome.item[0]}: {outcome.stage}: {outcome.error}")
        print(f"saved {pipeline.tag_counts['saved']}, rejected {pipeline.tag_counts['rejected']}")
        for region, cents in database.execute("SELECT region, sum(cents) FROM orders GROUP BY 1 ORDER BY 1"):
            print(f"{region}: {Decimal(cents).scaleb(-2)}")
        return pipeline.tag_counts["rejected"]


if __name__ == "__main__":
    if len(sys.argv) > 1:
        try:
            sys.exit(1 if load(sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else ":memory:") else 0)
        except UnicodeDecodeError:
            sys.exit(f"{sys.argv[1]} is not UTF-8; save it as CSV UTF-8")
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "orders.csv")
        lines = [f"{n},{('DE', 'FR', 'US')[n % 3]},{n}.50" for n in range(500)]
        sample.write_text("\n".join(["id,country,amount", *lines, "500,US,free"]), "utf-8")
        load(sample, Path(folder, "orders.db"))
