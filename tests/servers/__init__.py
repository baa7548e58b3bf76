"""Servers that the tests start on loopback."""

import signal
import socket
import subprocess
import tempfile
import time


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A process that listens on `port`. It can be stopped and started again, for outages."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, port, **popen):
        self.command, self.port, self.popen = [str(part) for part in command], port, popen
        self.process = None

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.popen)
            deadline = time.monotonic() + 60
            while not self.answers():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    log.seek(0)
                    raise RuntimeError(f"{self.command[0]} did not start:\n{log.read()}")
                time.sleep(0.02)
        return self

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
