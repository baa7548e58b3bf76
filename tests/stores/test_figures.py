"""Users of one name whose figures differ."""

import time

import pytest

import paced
from paced import Rate
from paced._rules.quota import Quota
from paced._stores.messages import NO_WAITER
from tests.stores.test_lines import SECOND, Records
from tests.stores.watching import eventually


def starts(rate):
    return sum(rate.try_acquire() for _ in range(30))


@pytest.mark.parametrize("strict_first", [True, False])
def test_the_stricter_figures_hold_for_both(url, name, strict_first, caplog):
    strict, loose = (Rate(limit, per=3600, burst=limit, name=name, store=url) for limit in (5, 20))
    for rate in [strict, loose] if strict_first else [loose, strict]:
        rate.acquire(0)
    assert (starts(loose), starts(strict)) == (5, 0)
    [warning] = caplog.messages
    assert "20/hour" in warning
    assert "5/hour" in warning


def test_stricter_figures_lapse_after_their_last_use_and_what_was_spent_stays():
    store = Records()

    def take(limit, cost, at):
        return not store.ask(at * SECOND, Quota(limit, 86400 * SECOND, limit), cost, NO_WAITER).wait

    assert take(5, 5, at=100)
    assert not take(20, 1, at=109)
    assert not take(20, 16, at=112)
    assert take(20, 15, at=112)


def test_set_changes_the_figures_of_every_rate_that_exists(url, name):
    one, other = (Rate("5/hour", burst=5, name=name, store=url) for _ in range(2))
    assert starts(other) == 5
    one.set("20/hour", burst=20)
    assert starts(other) == 15
    assert other.limit == 20
    other.set("1/day")
    eventually(lambda: not one.try_acquire(0) and one.limit == 1)


def test_a_rate_made_after_a_set_brings_its_own_figures(url, name):
    earlier = Rate("5/hour", burst=5, name=name, store=url)
    earlier.set("20/hour", burst=20)
    earlier.acquire(0)
    time.sleep(0.2)
    later = Rate("5/hour", burst=5, name=name, store=url)
    assert (starts(later), later.limit) == (5, 5)


def test_two_objects_with_one_name_in_one_list_are_both_charged(url, name):
    one, other = (Rate("10/hour", burst=10, name=name, store=url) for _ in range(2))
    paced.PacedWorkStream(range(3), str, rate=[one, other]).run()
    assert starts(one) == 4
