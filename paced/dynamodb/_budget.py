"""The capacity that one call may use, what it has used, and what its next request is likely to cost."""

import threading
from collections.abc import Callable
from typing import Any

from paced import Rate, settle

Capacity = float | str | Rate | None

DEFAULT_SHARE = 0.5  # of the provisioned capacity: the rest is for the table's other users
SHORTEST_STEP, LONGEST_STEP = 0.02, 0.5  # in seconds' worth of the budget
BURST = 0.1  # likewise: makes up for starts that waited for room in the window
LARGEST_STEP = 1000  # about 1 MB of items, which stays under a request's 16 MB however JSON escapes them
MEMORY = 0.75  # the weight that earlier replies keep, at each new one, in the price and the latency


def rate_for(name: str, capacity: Capacity, table: Any, provisioned: Callable[[], int]) -> Rate:
    """The rate that a `wcu` or `rcu` argument stands for."""
    if isinstance(capacity, Rate):
        return capacity
    if capacity is None:
        capacity = DEFAULT_SHARE * provisioned()
        if not capacity:
            raise ValueError(
                f'table "{table.name}" is on-demand, so it has no provisioned capacity to take a share of; '
                f"say how many units a second to use, such as {name}=1000"
            )
    try:
        figure = Rate(capacity)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name}={capacity!r:.80}: use capacity units a second, such as 200, or a Rate ({error})"
        ) from None
    return Rate(figure.limit, figure.per, burst=max(per_second(figure) * BURST, 1), adaptive=True)


def per_second(rate: Rate) -> float:
    """Or per window, if that is shorter."""
    return rate.limit / max(rate.per, 1)


class Budget:
    """A request's cost is foreseen as its *amount* (of write units, or of items to read) times a price.

    The price is learned from the replies. It is how overwrites, deletes and reads, whose cost is known only
    afterwards, come to be cut and spaced as they should.
    """

    def __init__(self, rate: Rate, slots: int, least_step: float = 0) -> None:
        self.rate, self.slots, self._least_step = rate, slots, least_step
        self._latency = 0.0
        self.price = 1.0
        self.consumed = 0.0
        self.throttles = self.retries = 0
        self._amounts = self._costs = 0.0
        self._lock = threading.Lock()

    def step(self) -> float:
        """What one request should cost. Small steps keep the flow smooth and pack a window well, but
        the slots must be able to keep up with them, with time to spare."""
        seconds = min(max(2 * self._latency / self.slots, SHORTEST_STEP), LONGEST_STEP)
        return min(max(per_second(self.rate) * seconds, self._least_step), LARGEST_STEP)

    def probe(self) -> None:
        """Until a reply tells better, take one item to cost a whole step."""
        self.price = self.step()

    def fitting(self) -> float:
        """The amount that costs one step."""
        return self.step() / self.price

    def pay(self, consumed: float, refused: float = 0) -> None:
        """From inside work: settle the request. What was refused keeps its place in the pace."""
        with self._lock:
            self.consumed += consumed
        settle(self.rate, consumed + refused)

    def learn(self, amount: float, cost: float) -> None:
        if amount and cost > 0:
            with self._lock:
                self._amounts = self._amounts * MEMORY + amount
                self._costs = self._costs * MEMORY + cost
                self.price = self._costs / self._amounts

    def note_latency(self, seconds: float) -> None:
        with self._lock:
            self._latency = self._latency * MEMORY + seconds * (1 - MEMORY)

    def count_setback(self, throttled: bool, retried: bool) -> None:
        with self._lock:
            self.throttles += throttled
            self.retries += retried


def consumed_by(response: dict[str, Any], least: float) -> float:
    """What a reply says it cost, indexes included. Emulators say less than DynamoDB could: hence `least`."""
    reported = response.get("ConsumedCapacity", [])
    parts = reported if isinstance(reported, list) else [reported]
    return max(sum([float(part.get("CapacityUnits", 0)) for part in parts]), least)
