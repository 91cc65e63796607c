import json
import sys
from pathlib import Path

import pytest

from monitor.cli import main
from monitor.history.backtest import traffic as traffic_file


class Commands:
    """Runs commands in this process, from an empty folder."""

    def __init__(self, monkeypatch, capsys, snapshot):
        self._monkeypatch, self._capsys, self.snapshot = monkeypatch, capsys, snapshot

    def __call__(self, command, *arguments, code=0):
        line = [command, *arguments, "--snapshot", self.snapshot]
        self._monkeypatch.setattr(sys, "argv", ["hardness-monitor", *map(str, line)])
        with pytest.raises(SystemExit) as stopped:
            main()
        output = self._capsys.readouterr()
        assert stopped.value.code == code, output.err
        return output

    def report(self, *arguments):
        return json.loads(self("backtest", *arguments, "--json").out, parse_constant=pytest.fail)

    def refusal(self, *arguments):
        return self("backtest", *arguments, code=2).err.splitlines()[-1]

    def verdicts(self, *arguments):
        self("backtest", *arguments, "--verdicts", "verdicts.jsonl")
        return self.undated(map(json.loads, Path("verdicts.jsonl").read_text().splitlines()))

    def scored(self, *arguments):
        return self.undated(map(json.loads, self("score", *arguments).out.splitlines()))

    def in_parts_of(self, rows):
        self._monkeypatch.setattr(traffic_file, "CHUNK", rows)

    @staticmethod
    def undated(verdicts):
        """To compare them. The last digits of a sum depend on the size of the batch."""
        rounded = json.loads(json.dumps(list(verdicts)), parse_float=lambda text: round(float(text), 4))
        return [verdict | {"scored_at": None, "digest": None} for verdict in rounded]


@pytest.fixture(scope="session")
def snapshot_folder(loans_snapshot, tmp_path_factory):
    loans_snapshot.save(folder := tmp_path_factory.mktemp("snapshot"))
    return folder


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, snapshot_folder):
    monkeypatch.chdir(tmp_path)
    return Commands(monkeypatch, capsys, snapshot_folder)
