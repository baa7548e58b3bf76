import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.http_retry.clients import CLIENTS

# All that any client needs of a reply.
SUCCESS = b'{"id": "1", "choices": [], "content": []}'


class Scripted(ThreadingHTTPServer):
    """Gives the answers in `script`, then 200s. An answer is (status, headers, body), or a way to fail."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.methods, self.times = [], [], []
        self.over = threading.Event()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.methods.append(self.command)
        self.server.times.append(time.monotonic())
        answer = self.server.script.pop(0) if self.server.script else (200, {}, SUCCESS)
        if answer == "hang":
            self.server.over.wait(30)
        elif answer == "cut short":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{")
        elif answer != "hang up":
            status, headers, body = (*answer, {}, b"{}")[:3] if len(answer) == 1 else (*answer, b"{}")[:3]
            lines = {"Content-Type": "application/json", "Content-Length": len(body), **headers}
            head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
            self.wfile.write(f"HTTP/1.0 {status} X\r\n{head}\r\n".encode() + body)

    do_GET = do_POST = do_PUT = answer


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def server():
    with Scripted() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.over.set()
        server.shutdown()
        thread.join()


@pytest.fixture(params=CLIENTS)
def call(request):
    """Each client, as call(url, method, headers, timeout), which raises for a bad status."""
    return CLIENTS[request.param]
