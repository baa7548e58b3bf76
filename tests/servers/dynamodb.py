"""Stand-ins for DynamoDB: moto, dynalite, and a front for either that grants capacity and misbehaves."""

import argparse
import http.client
import json
import math
import socket
import sys
import threading
import time
import uuid
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests import needs
from tests.scripts import ROOT
from tests.servers import Server, free_port

ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
}


def resource(port, **config):
    boto3, botocore_config = needs.module("boto3"), needs.module("botocore.config")
    return boto3.resource(
        "dynamodb",
        endpoint_url=f"http://127.0.0.1:{port}",
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=botocore_config.Config(**config),
    )


def key_schema(*names):
    return [{"AttributeName": n, "KeyType": role} for n, role in zip(names, ("HASH", "RANGE"), strict=False)]


def capacity(read, write):
    return {"ProvisionedThroughput": {"ReadCapacityUnits": read, "WriteCapacityUnits": write}}


class Backend(Server):
    def new_table(self, keys=None, index_keys=None, **settings):
        """`keys` and `index_keys` map attribute names to types. The table is on-demand unless told."""
        keys = keys or {"id": "S"}
        if "ProvisionedThroughput" not in settings:
            settings["BillingMode"] = "PAY_PER_REQUEST"
        kinds = keys | (index_keys or {})
        table = resource(self.port).create_table(
            TableName=f"test-{uuid.uuid4().hex}",
            KeySchema=key_schema(*keys),
            AttributeDefinitions=[{"AttributeName": n, "AttributeType": kind} for n, kind in kinds.items()],
            **settings,
        )
        table.meta.client.get_waiter("table_exists").wait(
            TableName=table.name, WaiterConfig={"Delay": 0.02, "MaxAttempts": 500}
        )
        return table


class Moto(Backend):
    def __init__(self):
        needs.module("moto.server")
        port = free_port()
        super().__init__([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port)


class Dynalite(Backend):
    def __init__(self):
        program = needs.program("dynalite", "npm install --global dynalite@4", [ROOT / "node_modules/.bin"])
        port = free_port()
        super().__init__([program, "--host", "127.0.0.1", "--port", port, "--createTableMs", "0"], port)


def contents(table):
    """Every item, read by boto3 alone."""
    pages = table.meta.client.get_paginator("scan").paginate(TableName=table.name, ConsistentRead=True)
    return [item for page in pages for item in page["Items"]]


class Bucket:
    """Capacity as DynamoDB grants it, but with one second's saved up instead of five minutes'."""

    def __init__(self, rate):
        self.rate = self.tokens = rate or math.inf
        self.filled = time.monotonic()

    def take(self, cost):
        now = time.monotonic()
        if self.rate < math.inf:
            self.tokens = min(self.tokens + (now - self.filled) * self.rate, self.rate)
        self.filled = now
        if self.tokens < min(cost, self.rate):
            return False
        self.tokens -= cost
        return True


@dataclass
class Call:
    at: float
    operation: str
    request: dict
    offered: int = 0  # writes or keys
    refused: int = 0
    consumed: float = 0


class Front(ThreadingHTTPServer):
    """A proxy that grants `wcu` and `rcu` a second, and keeps each data call in `calls`.

    A call costs the larger of the front's own estimate and the backend's figure, times `surcharge`.
    `fault(call)` may return an error code, "drop" (before the backend sees the call), "drop reply",
    "corrupt", or a predicate of the writes or keys to leave unprocessed.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, backend_port, *, wcu=None, rcu=None, latency=0, surcharge=1, fault=None, port=0):
        super().__init__(("127.0.0.1", port), _Exchange)
        self.backend_port, self.port = backend_port, self.server_port
        self.writes, self.reads = Bucket(wcu), Bucket(rcu)
        self.latency, self.surcharge, self.fault = latency, surcharge, fault
        self.calls = []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def table(self, table, **config):
        """The backend's table, as seen through the front."""
        return resource(self.port, **config).Table(table.name)

    @property
    def consumed(self):
        return sum(call.consumed for call in self.calls)

    @property
    def refused(self):
        return sum(call.refused for call in self.calls)

    def achieved(self):
        """Units a second, from the first call to the last."""
        return (self.consumed - self.calls[-1].consumed) / (self.calls[-1].at - self.calls[0].at)


class FrontProcess(Server):
    """A front that only adds latency, in a process of its own so that it takes none of the client's time."""

    def __init__(self, backend_port, latency):
        port = free_port()
        super().__init__([sys.executable, "-m", __name__, port, backend_port, latency], port, cwd=ROOT)


THROTTLE = "ProvisionedThroughputExceededException"


class _Refusal(Exception):
    pass


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.backend = http.client.HTTPConnection("127.0.0.1", self.server.backend_port)

    def finish(self):
        self.backend.close()
        super().finish()

    def log_message(self, *_):
        pass

    def do_POST(self):
        front = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(time.monotonic(), self.headers["X-Amz-Target"].split(".")[1], request)
        serve = {
            "BatchWriteItem": self.write,
            "BatchGetItem": self.get,
            "Scan": self.page,
            "Query": self.page,
        }
        if call.operation not in serve:
            return self.reply(*self.forward(request))
        with front.lock:
            front.calls.append(call)
            fault = front.fault and front.fault(call)
        time.sleep(front.latency)
        try:
            if isinstance(fault, str) and fault not in ("drop", "drop reply", "corrupt"):
                raise _Refusal(fault)
            if fault != "drop":
                status, reply = serve[call.operation](call, fault if callable(fault) else lambda _: False)
        except _Refusal as refusal:
            status = 500 if str(refusal) == "InternalServerError" else 400
            reply = {"__type": f"com.amazonaws.dynamodb.v20120810#{refusal}", "message": "says the front"}
        if fault in ("drop", "drop reply"):
            self.close_connection = True
            return self.connection.shutdown(socket.SHUT_RDWR)
        self.reply(status, reply, corrupt=fault == "corrupt")

    def write(self, call, withhold):
        ((name, writes),) = call.request["RequestItems"].items()
        costs = [math.ceil(_size(w["PutRequest"]["Item"]) / 1024) if "PutRequest" in w else 1 for w in writes]
        taken, left, paid = self.admit(call, self.server.writes, writes, costs, withhold)
        status, reply = self.forward({**call.request, "RequestItems": {name: taken}})
        if status == 200:
            reply["UnprocessedItems"] = {name: left} if left else {}
            self.charge(call, self.server.writes, reply, paid, paid)
        return status, reply

    def get(self, call, withhold):
        ((name, asked),) = call.request["RequestItems"].items()
        keys, block = asked["Keys"], 1 if asked.get("ConsistentRead") else 0.5
        taken, left, paid = self.admit(call, self.server.reads, keys, [block] * len(keys), withhold)
        status, reply = self.forward({**call.request, "RequestItems": {name: {**asked, "Keys": taken}}})
        if status == 200:
            left += reply.get("UnprocessedKeys", {}).get(name, {}).get("Keys", [])
            reply["UnprocessedKeys"] = {name: {**asked, "Keys": left}} if left else {}
            beyond = sum(math.ceil(_size(item) / 4096) - 1 for item in reply["Responses"][name])
            self.charge(call, self.server.reads, reply, paid + beyond * block, paid)
        return status, reply

    def page(self, call, _):
        block = 1 if call.request.get("ConsistentRead") else 0.5
        self.admit(call, self.server.reads, ["the page"], [block], lambda _: False)
        status, reply = self.forward(call.request)
        if status == 200:
            size = sum(map(_size, reply.get("Items", [])))
            self.charge(call, self.server.reads, reply, math.ceil(size / 4096) * block, block)
        return status, reply

    def admit(self, call, bucket, parts, costs, withhold):
        call.offered = len(parts)
        if len(parts) > (25 if call.operation == "BatchWriteItem" else 100):
            raise _Refusal("ValidationException")
        taken, left, paid = [], [], 0
        with self.server.lock:
            for part, cost in zip(parts, costs, strict=True):
                if not withhold(part) and bucket.take(cost):
                    taken.append(part)
                    paid += cost
                else:
                    left.append(part)
        call.refused = len(left)
        if not taken:
            raise _Refusal(THROTTLE)
        return taken, left, paid

    def charge(self, call, bucket, reply, estimate, paid):
        reported = reply.get("ConsumedCapacity") or {}
        reported = reported[0] if isinstance(reported, list) else reported
        call.consumed = max(estimate, reported.get("CapacityUnits", 0)) * self.server.surcharge
        reported["CapacityUnits"] = call.consumed
        with self.server.lock:
            bucket.tokens -= call.consumed - paid

    def forward(self, request):
        kept = ("Authorization", "Content-Type", "X-Amz-Date", "X-Amz-Target")
        headers = {name: self.headers[name] for name in kept}
        for last in (False, True):  # the backend closes connections that have been idle
            try:
                self.backend.request("POST", "/", json.dumps(request).encode(), headers)
                response = self.backend.getresponse()
                return response.status, json.loads(response.read())
            except ConnectionError:
                self.backend.close()
                if last:
                    raise

    def reply(self, status, reply, corrupt=False):
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/x-amz-json-1.0")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-amz-crc32", str(zlib.crc32(body)))
        self.end_headers()
        self.wfile.write(body.replace(b"Units", b"Unitz") if corrupt else body)


def _size(item):
    """Exact for text; never too high otherwise."""
    return sum(len(name) + len(value.get("S", "1").encode()) for name, value in item.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for argument, kind in ("port", int), ("backend_port", int), ("latency", float):
        parser.add_argument(argument, type=kind)
    Front(**vars(parser.parse_args())).serve_forever()
