"""Outside programs that tests run, and the demo as a process."""

import contextlib
import os
import re
import shutil
import subprocess
import time

import pytest

from tests.monitors import COMMAND
from tests.polling import until


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


@contextlib.contextmanager
def started(command, log, **environment):
    """Yields a function that waits for a pattern in the program's output. At the end it is asked to stop."""
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | environment)

    def said(pattern):
        def check():
            time.sleep(0.05)
            assert process.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        return until(check, 300)

    try:
        yield said
        process.terminate()
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def running_demo(folder, token):
    """Yields the host and port of its API, and of its metrics."""
    free = {"HARDNESS_API__LISTEN": "127.0.0.1:0", "HARDNESS_METRICS__LISTEN": "127.0.0.1:0"}
    with started([COMMAND, "demo", "--keep-running"], folder / "demo.log", **free, HARDNESS_API__TOKEN=token) as said:
        yield said(r"Review page: http://(\S+)/\nMetrics: +http://(\S+)/metrics").groups()
