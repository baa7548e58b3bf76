"""Just enough of DynamoDB, on loopback, for dynamodb_load.py to run with no AWS account.

Every table name exists, has the text key "id", and grants a fixed number of write units a second.
"""

import json
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def size(item: Json) -> int:
    """Roughly."""
    return sum(len(name) + len(str(*value.values())) for name, value in item.items())


class Table:
    def __init__(self, wcu: int) -> None:
        self.items: dict[str, Json] = {}
        self.wcu = wcu
        self.saved, self.since = float(wcu), time.monotonic()

    def put(self, item: Json) -> int:
        """The units used; 0 if there is no capacity for the item."""
        now, units = time.monotonic(), math.ceil(size(item) / 1024)
        self.saved, self.since = min(self.saved + (now - self.since) * self.wcu, self.wcu), now
        if units > self.saved:
            return 0
        self.saved -= units
        self.items[item["id"]["S"]] = item
        return units


class Service:
    def __init__(self, wcu: int) -> None:
        self.wcu = wcu
        self.tables: dict[str, Table] = defaultdict(lambda: Table(wcu))

    def DescribeTable(self, request: Json) -> Json:
        return {
            "Table": {
                "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
                "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
                "ProvisionedThroughput": {"ReadCapacityUnits": self.wcu, "WriteCapacityUnits": self.wcu},
            }
        }

    def BatchWriteItem(self, request: Json) -> Json:
        ((name, writes),) = request["RequestItems"].items()
        units = [self.tables[name].put(write["PutRequest"]["Item"]) for write in writes]
        left = [write for write, used in zip(writes, units, strict=True) if not used]
        return {
            "UnprocessedItems": {name: left} if left else {},
            "ConsumedCapacity": [{"TableName": name, "CapacityUnits": sum(units)}],
        }

    def Scan(self, request: Json) -> Json:
        items = self.tables[request["TableName"]].items
        after = request.get("ExclusiveStartKey", {"id": {"S": ""}})["id"]["S"]
        segment = sorted(items)[request.get("Segment", 0) :: request.get("TotalSegments", 1)]
        page = [items[key] for key in segment if key > after][: request["Limit"]]
        units = math.ceil(sum(map(size, page)) / 4096) / 2
        reply = {"Items": page, "Count": len(page), "ScannedCount": len(page)}
        more = {"LastEvaluatedKey": {"id": page[-1]["id"]}} if len(page) == request["Limit"] else {}
        return {**reply, **more, "ConsumedCapacity": {"CapacityUnits": units}}


@contextmanager
def stand_in(wcu: int) -> Iterator[str]:
    """Serve for the length of the block, and give the address."""
    service, lock = Service(wcu), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                body = json.dumps(getattr(service, self.headers["X-Amz-Target"].split(".")[1])(request))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
