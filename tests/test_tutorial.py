"""Follows docs/tutorial.md as a reader would, with only the broker's address and the two ports changed.

A fenced block after "Save this as `name`:" is a file. An `sh` block is a command, and a `text` block right after it is
what the command prints. The page's indented set-up commands are not run: the test has its own install and broker.
"""

import contextlib
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.monitors import COMMAND, total
from harness.polling import until
from harness.programs import program, started

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
BROKER, METRICS = "127.0.0.1:9092", "127.0.0.1:9464"
# Figures and classes depend on the libraries' versions. The test checks those that do not by itself.
VARIABLE = re.compile(r"\d+(?:\.\d+)?|\b(?:brickface|cement|foliage|grass|path|sky|window)\b")


@dataclass
class Step:
    text: str
    file: str = ""  # empty for a command
    shown: str = ""


def steps():
    found = []
    for file, language, text in BLOCK.findall(PAGE):
        if language == "text":
            found[-1].shown = text
        else:
            assert file or language == "sh", f"The page does not say what to do with this block:\n{text}"
            found.append(Step(text, file))
    return found


def wording(text):
    return " ".join(VARIABLE.sub("_", text).split())


def run(command):
    return subprocess.run(["sh", "-ec", command], capture_output=True, text=True, timeout=180)


def run_until_settled(command):
    """For a request to the monitor, where the page tells the reader to wait a moment."""

    def attempt():
        time.sleep(0.2)
        result = run(command)
        return result.returncode == 0 and ("/metrics" not in command or all_counted(result.stdout)) and result

    return until(attempt, 180)


def all_counted(counters):
    return total(counters, "records_total") == 1000 or total(counters, "refreshes_total") == 2


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    """An empty folder, with the project's environment activated."""
    program("curl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HARDNESS_API__LISTEN", "127.0.0.1:0")
    monkeypatch.setenv("HARDNESS_METRICS__LISTEN", "127.0.0.1:0")


@pytest.mark.slow
@pytest.mark.usefixtures("terminal")
def test_the_tutorial_leads_from_a_topic_to_a_snapshot_on_labels(kafka_broker):
    metrics_address, counters = None, ""
    with contextlib.ExitStack() as background:
        for step in steps():
            text = step.text.replace(BROKER, kafka_broker.bootstrap_servers)
            if step.file:
                Path(step.file).write_text(text, encoding="utf-8")
            elif text.startswith("hardness-monitor run"):
                said = background.enter_context(started(shlex.split(text), Path("monitor.log")))
                metrics_address = said(r"Metrics at http://([\d.:]+)/")[1]
            else:
                if METRICS in text:
                    result = run_until_settled(text.replace(METRICS, metrics_address))
                    counters += result.stdout if "/metrics" in text else ""
                else:
                    result = run(text)
                assert result.returncode == 0, result.stderr
                print(result.stdout)
                assert wording(step.shown) in wording(result.stdout)

    assert total(counters, "records_total") == 1000
    assert total(counters, "records_total", decision="invalid") == 0
    assert 80 <= total(counters, "records_total", decision="review") <= 130
    assert '"rests_on": "labels"' in run("hardness-monitor snapshots show --json --config monitor.toml").stdout
