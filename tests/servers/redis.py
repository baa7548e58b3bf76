"""Debian's redis-server."""

from tests import needs
from tests.servers import Server, free_port


class Redis(Server):
    def __init__(self, folder, *arguments):
        needs.module("redis")
        program = needs.program("redis-server", "apt-get install redis-server")
        port = free_port()
        super().__init__(
            [program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "", *arguments], port
        )
        self.url = f"redis://127.0.0.1:{port}"
