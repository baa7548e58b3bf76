"""How well weights are packed into a window, on a made-up clock."""

import random

import pytest

from paced._rules.budget import Budget
from paced._rules.quota import Quota
from tests.benchmarks.measure import once, report
from tests.rules.test_pacing import SECOND, start


def used(heaviest, burst):
    quota, budget, now, chance = Quota(1000, 60 * SECOND, burst), Budget(), SECOND, random.Random(1)
    costs = [chance.randint(1, heaviest) for _ in range(1_000_000 // heaviest)]
    for cost in costs:
        now = start(budget, quota, now, cost)
    return sum(costs) / 1000 / ((now - SECOND) / (60 * SECOND))


@pytest.mark.parametrize("heaviest", [10, 50, 200, 500])
def test_packing(benchmark, heaviest):
    """A burst of the whole limit starts each item as soon as it fits: the best that keeps their order."""
    even, some, packed = once(
        benchmark, lambda: [used(heaviest, b) for b in (1, min(2 * heaviest, 1000), 1000)]
    )
    report(benchmark, even=even, burst_of_two_items=some, packed=packed)
    assert some >= 0.98 * packed
