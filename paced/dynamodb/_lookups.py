"""`get_items`: batches of keys, fitted to the budget."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from paced.dynamodb._arguments import CONCURRENCY, MOST_CONCURRENCY, count_from, iterator_of
from paced.dynamodb._budget import Budget, Capacity, consumed_by, rate_for
from paced.dynamodb._client import private_client
from paced.dynamodb._parameters import block_cost, check_names
from paced.dynamodb._reader import Read, Reader
from paced.dynamodb._schema import Entry, Key, Schema
from paced.dynamodb._sending import ATTEMPTS, Sender, unprocessed
from paced.dynamodb._sizes import READ_BLOCK, Wire, blocks, item_size
from paced.dynamodb._values import deserialize

MOST_KEYS = 100  # in a request


def get_items(
    table: Any,
    keys: Iterable[Mapping[str, Any]],
    *,
    rcu: Capacity = None,
    concurrency: int = CONCURRENCY,
    attempts: int = ATTEMPTS,
    progress: bool = False,
    **arguments: Any,
) -> Reader:
    """Iterate over the item of each key, in order, within `rcu` as for `scan`. Absent items are skipped.

    Other arguments are those that BatchGetItem takes for a table, such as `ConsistentRead`. A bad key
    raises in its turn; iterating again goes on with the next.
    """
    source = iterator_of("keys", keys)
    width = count_from("concurrency", concurrency, MOST_CONCURRENCY)
    client = private_client(table)
    check_names(arguments, client.meta.service_model.shape_for("KeysAndAttributes"), "Keys")
    schema = Schema(table)
    rate = rate_for("rcu", rcu, table, partial(schema.provisioned, "ReadCapacityUnits"))
    budget = Budget(rate, width)
    budget.probe()
    target = _Target(client, table.name, schema, budget, *_project_keys(arguments, schema.key_names))
    batches = _Batches(target, source)
    return Reader(batches.next, Sender(budget, attempts), ordered=True, progress=progress)


@dataclass
class _Target:
    client: Any
    table_name: str
    schema: Schema
    budget: Budget
    arguments: dict[str, Any]
    unasked: list[str]  # key attributes that are fetched only to match items with their keys

    def fitting(self) -> int:
        return max(min(int(self.budget.fitting()), MOST_KEYS), 1)


def _project_keys(arguments: dict[str, Any], key_names: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The arguments, with any projection widened to the key attributes; and the attributes added."""
    if asked := arguments.get("AttributesToGet"):
        added = [name for name in key_names if name not in asked]
        return {**arguments, "AttributesToGet": [*asked, *added]}, added
    if not (projection := arguments.get("ProjectionExpression")):
        return arguments, []
    if not isinstance(projection, str):
        raise TypeError(f'ProjectionExpression={projection!r:.80}: use text, such as "id, total"')
    aliases = arguments.get("ExpressionAttributeNames", {})
    asked = [aliases.get(path, path) for path in map(str.strip, projection.split(","))]
    more = {f"#pacedKey{at}": name for at, name in enumerate(key_names) if name not in asked}
    if not more:
        return arguments, []
    widened = {
        "ProjectionExpression": ", ".join([projection, *more]),
        "ExpressionAttributeNames": aliases | more,
    }
    return arguments | widened, list(more.values())


class _Batches:
    def __init__(self, target: _Target, keys: Iterator[Any]) -> None:
        self._target = target
        self._keys = keys
        self._entries: list[Entry] = []  # of the batch being filled
        self._taken = 0
        self._cut = False  # interrupted in mid-read: a generator would now pass for exhausted

    def next(self) -> "_Lookup | None":
        error = None
        try:
            if self._cut:
                raise RuntimeError(
                    "the keys were interrupted in mid-read, so the rest are out of reach; "
                    f"call get_items again without the first {self._taken}"
                )
            for key in islice(self._keys, self._target.fitting()):
                self._entries.append(self._checked(self._taken, key))
                self._taken += 1
        except Exception as raised:
            error = raised
        except BaseException:
            self._cut = not isinstance(self._keys, Reader)
            raise
        if not self._entries and error is None:
            return None
        lookup, self._entries = _Lookup(self._target, self._entries), []
        lookup.error = error
        return lookup

    def _checked(self, index: int, key: object) -> Entry:
        try:
            return self._target.schema.key(key)
        except (TypeError, ValueError) as error:
            self._taken += 1
            raise type(error)(f"key {index}: {error}") from None


class _Lookup(Read):
    def __init__(self, target: _Target, entries: list[Entry]) -> None:
        super().__init__()
        self._target = target
        self._order = [entry.key for entry in entries]
        self._pending = {entry.key: entry.wire for entry in entries}  # DynamoDB refuses a repeated key
        self._found: dict[Key, Wire] = {}
        self._next: list[Key] = []

    @property
    def done(self) -> bool:
        return not self._pending

    def cost(self) -> float:
        self._next = list(islice(self._pending, self._target.fitting()))
        return len(self._next) * self._target.budget.price

    def send(self) -> None:
        target, key_of = self._target, self._target.schema.key_of
        response = target.client.batch_get_item(
            RequestItems={
                target.table_name: {**target.arguments, "Keys": [self._pending[key] for key in self._next]}
            },
            ReturnConsumedCapacity="INDEXES",
        )
        items = [item for part in response["Responses"].values() for item in part]
        refused = {
            key_of(key) for part in response.get("UnprocessedKeys", {}).values() for key in part["Keys"]
        }
        answered = [key for key in self._next if key not in refused]
        self._pay(response, items, len(answered), len(refused))
        self._found.update((key_of(item), item) for item in items)
        for key in answered:
            del self._pending[key]
            self.stalls = 0
        if refused:
            raise unprocessed(len(refused), "keys")
        if self.done:
            self._deliver()

    def _pay(self, response: dict[str, Any], items: list[Wire], answered: int, refused: int) -> None:
        budget = self._target.budget
        absent = answered - len(items)
        least = absent + sum([blocks(item_size(item), READ_BLOCK) for item in items])
        consumed = consumed_by(response, least * block_cost(self._target.arguments))
        budget.learn(answered, consumed)
        budget.pay(consumed, refused * budget.price)

    def _deliver(self) -> None:
        for item in self._found.values():
            for name in self._target.unasked:
                del item[name]
        self.items = [deserialize(self._found[key]) for key in self._order if key in self._found]
        self.count = len(self.items)
