"""Debian's PostgreSQL."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from tests import needs
from tests.servers import Server, free_port


class Postgres(Server):
    stop_signal = signal.SIGINT  # fast shutdown: doesn't wait for clients

    def __init__(self):
        self.psycopg = needs.module("psycopg")
        folders = Path("/usr/lib/postgresql").glob("*/bin")
        programs = Path(needs.program("initdb", "apt-get install postgresql", folders)).resolve().parent
        self.folder = tempfile.mkdtemp(prefix="paced-postgres-")
        popen = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            popen["user"] = "nobody"
        initdb = [programs / "initdb", "-D", "data", "-U", "paced", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, **popen)
        port = free_port()
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        super().__init__(command, port, **popen)

    def url(self, database):
        return f"postgresql://paced@127.0.0.1:{self.port}/{database}"

    def answers(self):
        try:
            self.psycopg.connect(self.url("postgres")).close()
        except self.psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with self.psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
