"""A batch of writes, on its way to the table in as many requests as it takes."""

from typing import Any, NamedTuple

from paced.dynamodb._budget import Budget, consumed_by
from paced.dynamodb._ledger import Ledger, Write
from paced.dynamodb._schema import Entry, Key, Schema
from paced.dynamodb._sending import Errand, error_code, unprocessed

MOST_WRITES = 25  # in a request

_ABOUT_AN_ITEM = {"ValidationException", "ItemCollectionSizeLimitExceededException"}


class Operation(NamedTuple):
    """How BatchWriteItem spells it."""

    request: str
    member: str


PUT, DELETE = Operation("PutRequest", "Item"), Operation("DeleteRequest", "Key")


class Target(NamedTuple):
    """What all batches of one call share."""

    client: Any
    table_name: str
    operation: Operation
    schema: Schema
    budget: Budget
    ledger: Ledger


class Batch(Errand):
    """Only a key's last write is sent. The earlier ones are kept, in case DynamoDB refuses that one."""

    def __init__(self, target: Target, writes: list[Write]) -> None:
        self._target = target
        self.first_key = writes[0].entry.key
        self._pending: dict[Key, list[Write]] = {}
        for write in writes:
            self._pending.setdefault(write.entry.key, []).append(write)
        self._suspects: set[Key] = set()  # were in a request that was refused whole, and now go alone
        self._next: list[Entry] = []

    @property
    def done(self) -> bool:
        return not self._pending

    def cost(self) -> float:
        self._next = self._cut()
        return sum([entry.units for entry in self._next]) * self._target.budget.price

    def send(self) -> None:
        client, table_name, (request, member), schema, _, _ = self._target
        entries = self._next
        try:
            response = client.batch_write_item(
                RequestItems={table_name: [{request: {member: entry.wire}} for entry in entries]},
                ReturnConsumedCapacity="INDEXES",
            )
        except Exception as error:
            if error_code(error) not in _ABOUT_AN_ITEM:
                raise
            self._blame(entries, error)
            return
        # The reply may call the table by its name where the request gave its ARN.
        returned = [each for part in response.get("UnprocessedItems", {}).values() for each in part]
        refused = {schema.key_of(each[request][member]) for each in returned}
        self._record(response, entries, refused)
        if refused:
            raise unprocessed(len(refused), "writes")

    def _cut(self) -> list[Entry]:
        """As many writes as cost one step; at least one. Usually that is all of them."""
        entries = [writes[-1].entry for writes in self._pending.values()]
        if suspects := [entry for entry in entries if entry.key in self._suspects]:
            return suspects[:1]
        room = self._target.budget.fitting()
        cut: list[Entry] = []
        for entry in entries:
            if entry.units <= room or not cut:
                cut.append(entry)
                room -= entry.units
        return cut

    def _record(self, response: dict[str, Any], entries: list[Entry], refused: set[Key]) -> None:
        budget = self._target.budget
        taken = [entry for entry in entries if entry.key not in refused]
        writes = [write for entry in taken for write in self._pending.pop(entry.key)]
        self._target.ledger.written(writes, superseded=len(writes) - len(taken))
        if taken:
            self.stalls = 0
        consumed = consumed_by(response, least=sum([entry.least for entry in taken]))
        budget.learn(sum([entry.units for entry in taken]), consumed)
        budget.pay(consumed, sum([entry.units for entry in entries if entry.key in refused]) * budget.price)

    def _blame(self, entries: list[Entry], error: Exception) -> None:
        self.stalls = 0
        if len(entries) > 1:
            self._suspects.update(entry.key for entry in entries)
            self._target.budget.count_setback(throttled=False, retried=True)
            return
        key = entries[0].key
        self._target.ledger.failed(self._pending[key].pop().position, error)
        if not self._pending[key]:
            del self._pending[key]
