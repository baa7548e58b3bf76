"""The DynamoDB connector, against dynalite behind a front that grants capacity or adds latency."""

import random
from contextlib import suppress

import pytest

from tests.benchmarks.measure import once, peak_megabytes, race, report
from tests.dynamodb.conftest import dynalite, front_for, no_aws  # noqa: F401
from tests.dynamodb.samples import PLENTY, by_id, dynamodb, filled, put, rows, stored
from tests.servers.dynamodb import FrontProcess, resource


@pytest.fixture
def table(request):
    return request.getfixturevalue("dynalite").new_table()


def items_of_1_to_4_kb(count, keys=None):
    chance = random.Random(0)
    return [
        {
            "id": f"k{chance.randrange(keys) if keys else n:05}",
            "n": n,
            "pad": "x" * chance.randint(1000, 4070),
        }
        for n in range(count)
    ]


@pytest.mark.parametrize("wcu", [50, 200, 1000])
def test_capacity_is_used_and_nothing_is_refused(benchmark, table, front_for, wcu):  # noqa: F811
    items = items_of_1_to_4_kb(wcu * 10 // 3)
    front, fronted = front_for(table, wcu=wcu, latency=0.01)
    done = once(benchmark, lambda: put(fronted, items, wcu=wcu))
    used = front.consumed / done.seconds / wcu
    assert stored(table) == items
    peers_front, peers_table = front_for(table, wcu=wcu, latency=0.01)
    with suppress(peers_table.meta.client.exceptions.ProvisionedThroughputExceededException):
        filled(peers_table, items)
    report(
        benchmark,
        used=used,
        refused=front.refused,
        batch_writer_refused=peers_front.refused,
    )
    assert used >= 0.95 and front.refused == 0


def test_a_fifth_of_the_stated_capacity(benchmark, table, front_for):  # noqa: F811
    items = items_of_1_to_4_kb(1200, keys=400)
    front, fronted = front_for(table, wcu=200, latency=0.01)
    done = once(benchmark, lambda: put(fronted, items, wcu=1000))
    last = by_id({item["id"]: item for item in items}.values())
    right = sum(got == wanted for got, wanted in zip(stored(table), last, strict=True))
    used = (front.consumed - 200) / done.seconds / 200  # the front starts with a second's capacity saved
    report(benchmark, keys=len(last), right=right, used=used, throttles=done.throttles, refused=front.refused)
    assert right == len(last)


@pytest.mark.parametrize("items", [rows(5000), items_of_1_to_4_kb(5000)], ids=["small", "1 to 4 KB"])
def test_speed_when_the_budget_does_not_bind(benchmark, table, dynalite, items):  # noqa: F811
    with FrontProcess(dynalite.port, latency=0.01) as front:
        fronted = resource(front.port).Table(table.name)
        seconds = race(benchmark, lambda: put(fronted, items), batch_writer=lambda: filled(fronted, items))
    ratio = seconds["batch_writer"] / seconds["paced"]
    report(benchmark, **{name: round(len(items) / each) for name, each in seconds.items()}, ratio=ratio)
    assert ratio >= 2


def test_memory_does_not_grow_with_the_items(benchmark, table, dynalite):  # noqa: F811
    def peak(count):
        return peak_megabytes(f"""
import boto3
from paced import dynamodb
table = boto3.resource("dynamodb", endpoint_url="http://127.0.0.1:{dynalite.port}").Table("{table.name}")
items = ({{"id": str(n), "pad": str(n).ljust(1000)}} for n in range({count}))
assert dynamodb.put_items(table, items, wcu={PLENTY}).written == {count}
""")

    small, large = once(benchmark, lambda: (peak(10_000), peak(100_000)))
    report(benchmark, small_mb=small, large_mb=large)
    assert large <= small * 1.05


@pytest.mark.parametrize("read", ["scan", "get_items"])
def test_read_capacity_is_used(benchmark, table, front_for, read):  # noqa: F811
    items = items_of_1_to_4_kb(3000 if read == "scan" else 2000)
    put(table, items)
    front, fronted = front_for(table, rcu=100, latency=0.01)
    if read == "scan":
        reader = dynamodb.scan(fronted, rcu=100, segments=4)
    else:
        reader = dynamodb.get_items(fronted, items, rcu=100)
    assert by_id(once(benchmark, lambda: list(reader))) == items
    report(benchmark, used=front.achieved() / 100, refused=front.refused)
    assert front.achieved() >= 90 and front.refused == 0
