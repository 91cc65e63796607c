"""Follows a page of the manual as a reader would, but with its own broker and ports.

What is done with a fenced block depends on its language, and on the line before it:

- After "Save this as `name`:" it is a file. After "Add this to `monitor.toml`:" it joins those settings.
- `sh` holds commands, and `python` holds code. Both are run. `hardness-monitor run` replaces the monitor that runs.
- `text` is what the block before it prints. Figures and ids may differ, and a line "..." stands for any lines.
- Nothing else is run. So a command that needs a cluster, or the reader's own files, goes in a block of `shell`.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from kafka import KafkaConsumer, TopicPartition
from typer.testing import CliRunner

from harness.kafka_fixtures import Administered
from harness.monitors import COMMAND, write_config
from harness.polling import until
from harness.programs import ROOT, started
from monitor.cli import app

DOCS = ROOT / "docs"
TOPIC, BROKER, API, METRICS = "loans", "127.0.0.1:9092", "127.0.0.1:8464", "127.0.0.1:9464"

# Free ports, and no refresh on a timer, which would come in the middle of one example or another.
_MONITOR = {
    "HARDNESS_API__LISTEN": "127.0.0.1:0",
    "HARDNESS_METRICS__LISTEN": "127.0.0.1:0",
    "HARDNESS_REFERENCE__REFRESH_SECONDS": "3600",
    "HARDNESS_REFERENCE__MIN_REFRESH_SECONDS": "3600",
}
_BLOCK = re.compile(r"(?:(Save this as|Add this to) `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
_FIGURE = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{8,}\b|[-+−]?\d+(?:[.,]\d+)*")
# These only read what a running monitor has yet to work out, so a reader who is too early asks again.
_ASKED_AGAIN = re.compile(r"curl (?!.*--data)|hardness-monitor (report|incidents list) |python letters", re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    verb: str = ""
    file: str = ""
    shown: str = ""


def blocks(page: Path) -> list[Block]:
    found: list[Block] = []
    for verb, file, language, text in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "text":
            assert found[-1].language in ("sh", "python"), f"Nothing that is run prints this:\n{text}"
            found[-1].shown = text
        else:
            found.append(Block(language, text, verb, file))
    return found


def commands(text: str) -> list[str]:
    """A command is a line, or several while a quote is open."""
    return re.findall(r"(?:[^'\n]|'[^']*')+", text)


def is_shown(shown: str, printed: str) -> bool:
    def wording(text: str) -> str:
        return " ".join(_FIGURE.sub("_", text).split())

    parts = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    return bool(re.search(".*".join(re.escape(wording(part)) for part in parts), wording(printed)))


def with_settings(base: dict, added: dict) -> dict:
    return {name: base.get(name, {}) | added.get(name, {}) for name in base | added}


class Reader:
    """Has a folder, and keeps the files and the monitor of the pages that it has followed."""

    def __init__(self, folder: Path, broker: Administered | None = None) -> None:
        self.folder, self._broker, self._monitor = folder, broker, contextlib.ExitStack()
        self.addresses = {BROKER: broker.bootstrap_servers} if broker else {}

    def follow(self, name: str) -> None:
        names: dict = {}
        with self._terminal():
            for block in blocks(DOCS / name):
                text = self._addressed(block.text)
                if block.verb == "Save this as":
                    Path(block.file).write_text(text, encoding="utf-8")
                elif block.verb:
                    settings = tomllib.loads(Path(block.file).read_text())
                    write_config(Path(block.file), with_settings(settings, tomllib.loads(text)))
                elif block.language == "python":
                    with contextlib.redirect_stdout(io.StringIO()) as printed:
                        exec(text, names)
                    self._compare(block.shown, printed.getvalue())
                elif block.language == "sh":
                    self._type(commands(text), block.shown)

    def close(self) -> None:
        self._monitor.close()

    @contextlib.contextmanager
    def _terminal(self) -> Iterator[None]:
        variables = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
        with contextlib.chdir(self.folder), mock.patch.dict(os.environ, variables):
            yield

    def _addressed(self, text: str) -> str:
        for usual, own in self.addresses.items():
            text = text.replace(usual, own)
        return text

    def _type(self, lines: list[str], shown: str) -> None:
        may_fail, deadline = shown.startswith("error:"), time.monotonic() + 120
        earlier = "".join(self._run(line, may_fail) for line in lines[:-1])
        printed = earlier + self._run(lines[-1], may_fail)
        while not is_shown(shown, printed) and _ASKED_AGAIN.match(lines[-1]) and time.monotonic() < deadline:
            time.sleep(1)
            printed = earlier + self._run(lines[-1], may_fail)
        self._compare(shown, printed)

    @staticmethod
    def _compare(shown: str, printed: str) -> None:
        print(printed)
        assert is_shown(shown, printed), f"The page shows:\n{shown}\nThe example printed:\n{printed}"

    def _run(self, line: str, may_fail: bool) -> str:
        if line.startswith("hardness-monitor run"):
            printed = self._start(line)
        elif re.fullmatch(r"hardness-monitor [^|>]*", line):  # in this process, which saves seconds of imports
            result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            printed = result.output
        else:
            done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0 or may_fail, f"{line}\n{done.stdout}{done.stderr}"
            printed = done.stdout + done.stderr
        if API in self.addresses and line.startswith(("hardness-monitor run", "python send.py")):
            self._let_it_catch_up()
        return printed

    def _start(self, line: str) -> str:
        self._monitor.close()
        said = self._monitor.enter_context(started(shlex.split(line), self.folder / "monitor.log", **_MONITOR))
        metrics, api = said(r"Metrics at http://([\d.:]+)/metrics, API at http://([\d.:]+)/").groups()
        self.addresses |= {METRICS: metrics, API: api}
        return said("Using snapshot")[0]

    def _let_it_catch_up(self) -> None:
        """A worker commits a record only once it has delivered the verdict, and the history holds it."""
        with contextlib.closing(KafkaConsumer(bootstrap_servers=self.addresses[BROKER])) as consumer:
            (end,) = consumer.end_offsets([TopicPartition(TOPIC, 0)]).values()
        until(
            lambda: time.sleep(0.5) or self._broker.committed(f"hardness-monitor.{TOPIC}").get((TOPIC, 0)) == end, 180
        )
