"""Outside programs that tests run, and the demo as a process."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from harness.monitors import COMMAND
from harness.polling import until

ROOT = Path(__file__).parents[1]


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
def running_prometheus(folder, target):
    """With the shipped files, but a second for a scrape and for two minutes. Yields a function that asks its API."""
    prometheus, config = program("prometheus"), shutil.copytree(ROOT / "deploy/prometheus", folder / "config")
    for path in config.iterdir():
        path.write_text(
            path.read_text().replace("monitor:9464", target).replace(" 15s", " 1s").replace(" 2m\n", " 1s\n")
        )
    flags = [f"--config.file={config}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with (
        started([prometheus, *flags, "--web.listen-address=127.0.0.1:0"], folder / "prometheus.log") as said,
        httpx.Client(trust_env=False, timeout=30) as client,
    ):
        address = said(r'Listening on" .*address=([\d.:]+)')[1]
        said("ready to receive")
        yield lambda path, **query: client.get(f"http://{address}/api/v1/{path}", params=query).json()["data"]


@contextlib.contextmanager
def running_demo(folder, token):
    """Yields the host and port of its API, and of its metrics."""
    free = {"HARDNESS_API__LISTEN": "127.0.0.1:0", "HARDNESS_METRICS__LISTEN": "127.0.0.1:0"}
    with started([COMMAND, "demo", "--keep-running"], folder / "demo.log", **free, HARDNESS_API__TOKEN=token) as said:
        yield said(r"Review page: http://(\S+)/\nMetrics: +http://(\S+)/metrics").groups()
