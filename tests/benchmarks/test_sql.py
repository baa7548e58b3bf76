import re
import sqlite3
from contextlib import closing

import pytest

from tests import needs
from tests.benchmarks.measure import race, report

BATCH = 500
TABLE = "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, count INTEGER, total FLOAT)"
UPSERT = """INSERT INTO orders VALUES (:id, :customer, :item, :count, :total) ON CONFLICT (id) DO UPDATE
    SET customer = excluded.customer, item = excluded.item, count = excluded.count, total = excluded.total"""


@pytest.mark.parametrize("records", ["mappings", "messages"])
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_sink_against_executemany(benchmark, request, tmp_path, database, records):
    needs.module("sqlalchemy")
    from paced.sql import SqlSink

    if database == "sqlite":
        count, url, upsert = 100_000, f"sqlite:///{tmp_path}/shop.db", UPSERT
        connection = sqlite3.connect(tmp_path / "shop.db")
    else:
        count, url = 20_000, request.getfixturevalue("postgres_url")
        upsert = re.sub(r":(\w+)", r"%(\1)s", UPSERT)
        connection = needs.module("psycopg").connect(url)
    rows = [
        {"id": n, "customer": f"customer-{n % 1000}", "item": "green tea", "count": n % 9, "total": n / 7}
        for n in range(count)
    ]
    items = rows
    if records == "messages":
        needs.module("confluent_kafka")
        from paced.kafka import Message

        items = [Message("orders", key=row["id"], value=row) for row in rows]
    batches = [items[start : start + BATCH] for start in range(0, count, BATCH)]

    def start_empty():
        connection.execute("DELETE FROM orders" if database == "sqlite" else "TRUNCATE orders")
        connection.commit()

    def driver():
        start_empty()
        for batch in batches:
            connection.cursor().executemany(upsert, [m.value for m in batch] if items is not rows else batch)
            connection.commit()

    def ours():
        start_empty()
        for batch in batches:
            sink(batch)

    with closing(connection), SqlSink(url, "orders", key=["id"]) as sink:
        connection.execute(TABLE)
        connection.commit()
        seconds = race(benchmark, ours, executemany=driver, rounds=7)
        assert connection.execute("SELECT count(*) FROM orders").fetchone() == (count,)
    share = seconds["executemany"] / seconds["paced"]
    report(benchmark, **{name: count / taken for name, taken in seconds.items()}, share=share)
    assert share >= 0.8
