"""The pipeline stage that sends requests, for writes and reads alike: pace, backoff and giving up."""

import time
from abc import ABC, abstractmethod
from typing import Any, TypeVar

from botocore import exceptions

from paced import Pipeline, Plan, Retry, Throttled, settle
from paced.dynamodb._budget import Budget

STAGE = "dynamodb requests"
ATTEMPTS = 12  # in a row with no progress: about a minute
BACKOFF, MAX_BACKOFF = 0.05, 20.0

_THROTTLES = {"ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"}
_CONFLICTS = {"ReplicatedWriteConflictException", "TransactionConflictException"}
_NETWORK = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.ChecksumError,
)


class Errand(ABC):
    """Something to write or read. It may take several requests, each of which waits for the pace."""

    stalls = 0  # failed requests since the last progress; `send` resets it

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @abstractmethod
    def cost(self) -> float:
        """Plan the next request, and give its likely cost."""

    @abstractmethod
    def send(self) -> None:
        """Make the planned request, and pay for it."""


AnyErrand = TypeVar("AnyErrand", bound=Errand)


def error_code(error: Exception) -> str:
    return (
        str(error.response.get("Error", {}).get("Code")) if isinstance(error, exceptions.ClientError) else ""
    )


def unprocessed(count: int, what: str) -> Throttled:
    throttle = Throttled()
    throttle.add_note(f"DynamoDB returned {count} of the {what} as unprocessed")
    return throttle


class Sender:
    def __init__(self, budget: Budget, attempts: int) -> None:
        self.budget = budget
        self._faults = _Faults(_is_passing, attempts, backoff=BACKOFF, max_backoff=MAX_BACKOFF)

    def stage(self, errands: "Pipeline[Any, AnyErrand]", **options: Any) -> "Pipeline[Any, AnyErrand]":
        rate = self.budget.rate.weighted(lambda errand: errand.cost(), oversize="debt")
        return errands.map(
            self._attempt,
            name=STAGE,
            concurrency=self.budget.slots,
            rate=rate,
            retry=_AsAsked(_Again),
            **options,
        )

    def _attempt(self, errand: AnyErrand) -> AnyErrand:
        try:
            if not errand.done:
                settle(self.budget.rate, errand.cost())  # it was priced when it was queued
                started = time.monotonic()
                errand.send()
                self.budget.note_latency(time.monotonic() - started)
        except Exception as error:
            errand.stalls += 1
            plan = self._faults.plan(error, errand.stalls)
            self.budget.count_setback(plan.throttled, plan.again)
            if plan.again:
                raise _Again(plan) from None
            if plan.note:
                error.add_note(f"{plan.note} with no progress")
            errand.stalls = 0
            raise
        if not errand.done:
            raise _Again(Plan(again=True))
        return errand


class _Faults(Retry):
    def throttling(self, error: Exception) -> Throttled | None:
        return Throttled() if error_code(error) in _THROTTLES else super().throttling(error)


def _is_passing(error: Exception) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return bool(status >= 500 or error_code(error) in _CONFLICTS)
    return isinstance(error, _NETWORK)


class _Again(Exception):
    """An errand needs another request. A stage would count every one; only those that stall count here."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class _AsAsked(Retry):
    def plan(self, error: Exception, attempt: int) -> Plan:
        return error.plan if isinstance(error, _Again) else Plan(again=False)
