"""A real PostgreSQL on loopback, and a fixture that runs a test on each kind of database."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.programs import unavailable


class Postgres:
    def __init__(self, durable=False):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        self._program, self._serial = found or unavailable("PostgreSQL's pg_ctl is not on PATH"), itertools.count()
        self.folder, self._user = Path(tempfile.mkdtemp(prefix="postgres-")), None
        if os.geteuid() == 0:  # as whom it refuses to run
            self._user = "nobody"
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={durable} -c shared_buffers=1GB"

    def __enter__(self):
        self._control("initdb", "-o", "--auth=trust --username=monitor --encoding=UTF8 --no-sync --locale=C.UTF-8")
        self.start()
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._control("start", "--wait", "--timeout=300", "-o", self._options, "-l", "log")

    def stop(self):
        """As in a crash."""
        self._control("stop", "--mode=immediate")

    def new_database(self):
        """Its URL."""
        import psycopg

        name, server = f"test{next(self._serial)}", f"postgresql://monitor:sesame@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _control(self, *words):
        command = [self._program, "-D", "data", *words]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def new_state(request):
    """Gives the settings of `[state]` for an empty database."""
    if request.param == "sqlite":
        return dict
    server = request.getfixturevalue("postgres")
    return lambda: {"url": server.new_database()}


@pytest.fixture
def state(new_state):
    return new_state()
