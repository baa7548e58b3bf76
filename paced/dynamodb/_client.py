"""A private copy of a table's client, which sends each request once, in wire form."""

import copy
import zlib
from typing import Any

from boto3.resources.base import ServiceResource
from botocore.exceptions import ChecksumError

# boto3's conversions to and from Python values. They share one expression builder among all threads, so a
# call on one thread can corrupt the condition that another is building.
_CONVERSIONS = {
    "dynamodb-create-params-copy": "provide-client-params.dynamodb",
    "dynamodb-condition-expression": "before-parameter-build.dynamodb",
    "dynamodb-attr-value-input": "before-parameter-build.dynamodb",
    "dynamodb-attr-value-output": "after-call.dynamodb",
}


def private_client(table: Any) -> Any:
    """The copy shares the original's credentials, settings, hooks and connections, and changes none of them.

    botocore can turn retries off only in a new client, and has no way to make one like another: its
    session, its `verify` and its hooks would be lost. Hence the two private names below.
    """
    if not (isinstance(table, ServiceResource) and hasattr(table, "batch_writer")):
        raise TypeError(
            f'table={table!r:.80}: use a boto3 Table, such as boto3.resource("dynamodb").Table(name)'
        )
    original = table.meta.client
    client = object.__new__(type(original))  # copy.copy recurses in the client's __getattr__
    vars(client).update(vars(original))
    client._endpoint = copy.copy(original._endpoint)
    client._endpoint._needs_retry = lambda *_, **__: False
    client.meta = copy.copy(original.meta)
    client.meta.events = events = copy.copy(original.meta.events)
    for unique_id, event in _CONVERSIONS.items():
        events.unregister(event, unique_id=unique_id)
    events.register("after-call.dynamodb", _verify_checksum)
    return client


def _verify_checksum(http_response: Any, **_: Any) -> None:
    """botocore does this only as part of deciding whether to retry."""
    expected = http_response.headers.get("x-amz-crc32")
    if expected is not None and int(expected) != (actual := zlib.crc32(http_response.content)):
        raise ChecksumError(checksum_type="crc32", expected_checksum=expected, actual_checksum=actual)
