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

from deploy.kafka.broker import free_ports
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


def _edited_copy(name, folder, edit):
    config = shutil.copytree(ROOT / "deploy" / name, folder / f"{name}-config")
    for path in config.iterdir():
        path.write_text(edit(path.read_text()))
    return config


@contextlib.contextmanager
def running_prometheus(folder, target, edit=lambda text: text):
    """With the shipped files, but a second for a scrape and for two minutes. Yields a function that asks its API.

    It tells no Alertmanager, unless `edit` gives one.
    """

    def suit(text):
        text = edit(text).replace("monitor:9464", target).replace('"alertmanager:9093"', "")
        return text.replace(" 15s", " 1s").replace(" 2m\n", " 1s\n")

    config, address = _edited_copy("prometheus", folder, suit), f"127.0.0.1:{free_ports(1)[0]}"
    flags = [f"--config.file={config}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    flags += [f"--web.listen-address={address}", f"--web.external-url=http://{address}"]
    with (
        started([program("prometheus"), *flags, f"--web.user-assets={ROOT}/docs"], folder / "prometheus.log") as said,
        httpx.Client(trust_env=False, timeout=30) as client,
    ):
        said("ready to receive")
        yield lambda path, **query: client.get(f"http://{address}/api/v1/{path}", params=query).json()["data"]


@contextlib.contextmanager
def running_alertmanager(folder, chat):
    """With the shipped files, but seconds for its waits. It posts to `chat`, under the severity. Yields its address."""

    def suit(text):
        return re.sub(r"(group_wait|group_interval): \w+", r"\1: 2s", text).replace("/run/alerts", str(folder))

    for severity in ("critical", "warning"):
        (folder / f"{severity}-url").write_text(f"{chat}/{severity}")
    config, address = _edited_copy("alertmanager", folder, suit), f"127.0.0.1:{free_ports(1)[0]}"
    flags = [f"--config.file={config}/alertmanager.yml", f"--storage.path={folder}/alerts", "--cluster.listen-address="]
    flags += [f"--web.listen-address={address}", f"--web.external-url=http://{address}"]
    command = shutil.which("alertmanager") or program("prometheus-alertmanager")  # Debian's name
    with started([command, *flags], folder / "alertmanager.log") as said:
        said("Listening on")
        yield address


@contextlib.contextmanager
def running_demo(folder, token):
    """Yields the host and port of its API, and of its metrics."""
    free = {"HARDNESS_API__LISTEN": "127.0.0.1:0", "HARDNESS_METRICS__LISTEN": "127.0.0.1:0"}
    with started([COMMAND, "demo", "--keep-running"], folder / "demo.log", **free, HARDNESS_API__TOKEN=token) as said:
        yield said(r"Review page: http://(\S+)/\nMetrics: +http://(\S+)/metrics").groups()
