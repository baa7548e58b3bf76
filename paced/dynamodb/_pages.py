"""`scan` and `query`: pages whose `Limit` is fitted to the budget."""

from collections.abc import Callable
from functools import partial
from typing import Any

from paced.dynamodb._arguments import count_from
from paced.dynamodb._budget import Budget, Capacity, consumed_by, per_second, rate_for
from paced.dynamodb._client import private_client
from paced.dynamodb._parameters import block_cost, check_names, to_wire
from paced.dynamodb._reader import Read, Reader
from paced.dynamodb._schema import Schema
from paced.dynamodb._sending import ATTEMPTS, Sender
from paced.dynamodb._sizes import READ_BLOCK, blocks, item_size
from paced.dynamodb._values import deserialize

MOST_SEGMENTS = 1_000_000
SEGMENTS_AT_ONCE = 32
PAGE_BLOCKS = 256  # DynamoDB ends a page at 1 MB
LARGEST_LIMIT = 2**31 - 1


def scan(
    table: Any,
    *,
    rcu: Capacity = None,
    segments: int = 1,
    attempts: int = ATTEMPTS,
    progress: bool = False,
    **arguments: Any,
) -> Reader:
    """Iterate over a boto3 `Table`, within `rcu` read units a second, in `segments` parallel parts.

    `rcu` is a number or a `Rate`; without it, half of the provisioned capacity is used. Other arguments
    are those of `Table.scan`. As there, `Limit` bounds a page, not the whole.
    """
    segments = count_from("segments", segments, MOST_SEGMENTS)
    if segments > 1 and (clash := arguments.keys() & {"Segment", "TotalSegments", "ExclusiveStartKey"}):
        raise ValueError(
            f"segments={segments} can't go with {min(clash)}, which is for one segment; drop one"
        )
    pages = _Pages(table, "Scan", rcu, min(segments, SEGMENTS_AT_ONCE), arguments)
    pages.budget.probe()
    return pages.reader(segments, attempts, progress)


def query(
    table: Any, *, rcu: Capacity = None, attempts: int = ATTEMPTS, progress: bool = False, **arguments: Any
) -> Reader:
    """Iterate over all pages of `Table.query(**arguments)`, in order, within `rcu` as for `scan`."""
    if not arguments.keys() & {"KeyConditionExpression", "KeyConditions"}:
        raise TypeError('query needs a condition, such as KeyConditionExpression=Key("id").eq("a")')
    pages = _Pages(table, "Query", rcu, 1, arguments)
    pages.budget.price = block_cost(arguments)  # no probe: it would double the cost of a short query
    return pages.reader(1, attempts, progress)


class _Pages:
    def __init__(
        self, table: Any, operation: str, rcu: Capacity, slots: int, arguments: dict[str, Any]
    ) -> None:
        client = private_client(table)
        model = client.meta.service_model.operation_model(operation)
        check_names(arguments, model.input_shape, "TableName")
        if "Limit" in arguments:
            count_from("Limit", arguments["Limit"], LARGEST_LIMIT)
        self._call = getattr(client, operation.lower())
        self._parameters = to_wire(
            {**arguments, "TableName": table.name, "ReturnConsumedCapacity": "INDEXES"}, model
        )
        index = arguments.get("IndexName")
        rate = rate_for("rcu", rcu, table, lambda: Schema(table).provisioned("ReadCapacityUnits", index))
        # A page is rounded up to a whole block, so small ones waste capacity.
        block = block_cost(arguments)
        self.budget = Budget(rate, slots, least_step=min(max(per_second(rate) / 10, 3 * block), 20 * block))

    def reader(self, segments: int, attempts: int, progress: bool) -> Reader:
        firsts = map(partial(self._first_page, segments), range(segments))
        sender = Sender(self.budget, attempts)
        return Reader(lambda: next(firsts, None), sender, ordered=False, progress=progress)

    def _first_page(self, segments: int, segment: int) -> "_Page":
        part = {"Segment": segment, "TotalSegments": segments} if segments > 1 else {}
        return _Page(self._call, self.budget, self._parameters | part)


class _Page(Read):
    def __init__(self, call: Callable[..., Any], budget: Budget, parameters: dict[str, Any]) -> None:
        super().__init__()
        self._call, self._budget, self._parameters = call, budget, parameters
        self._block_cost = block_cost(parameters)
        self._limit = 1
        self._last_key: Any = None
        self._done = False

    @property
    def done(self) -> bool:
        return self._done

    def cost(self) -> float:
        most = int(self._parameters.get("Limit", LARGEST_LIMIT))
        fitting = (self._budget.step() - self._block_cost) / self._budget.price  # less one, for the rounding
        self._limit = max(min(int(fitting), most), 1)
        return min(self._limit * self._budget.price, PAGE_BLOCKS * self._block_cost)

    def send(self) -> None:
        page = self._call(**self._parameters | {"Limit": self._limit})
        items = page.get("Items", [])
        least = blocks(sum(map(item_size, items)), READ_BLOCK) * self._block_cost
        consumed = consumed_by(page, least)
        # On average half a block is rounding. Left in, it would keep pages of small items small for ever.
        self._budget.learn(page.get("ScannedCount", 0), consumed - self._block_cost / 2)
        self._budget.pay(consumed)
        self.items, self.count = list(map(deserialize, items)), page["Count"]
        self._last_key, self._done = page.get("LastEvaluatedKey"), True

    def following(self) -> "_Page | None":
        if not self._last_key:
            return None
        return _Page(self._call, self._budget, self._parameters | {"ExclusiveStartKey": self._last_key})
