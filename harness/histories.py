"""A monitor with a history, and its commands."""

import json

from typer.testing import CliRunner

from harness.monitors import InMemory, _toml, tables
from monitor.cli import app
from monitor.history.archive import Archive


def command(config, *arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--config", str(config)], catch_exceptions=False)


def rows(archive, kind="verdicts", columns="*"):
    """All that the files hold, repeats included."""
    return archive.query(lambda q: list(q.stream(f"SELECT {columns} FROM {q.source(kind, archive.parts(kind))}")))


def write_outcomes(path, labels):
    path.write_text("id,label\n" + "".join(f"{name},{label}\n" for name, label in labels.items()))
    return path


class Remembering(InMemory):
    def __init__(self, folder, snapshot=None, transport=None, **overrides):
        overrides["history"] = {"keep_days": 400} | overrides.get("history", {})
        super().__init__(folder, snapshot, transport, **overrides)
        self.folder, self.archive, self.config = folder, Archive(self.settings.history), folder / "monitor.toml"
        self.config.write_text(
            "".join(f"[{name}]\n{_toml(keys)}" for name, keys in tables(folder, **overrides).items())
        )

    def remember(self, records):
        self.process(records)
        self.wait(lambda: self.metric("history_waiting_records") == 0)

    def text(self, *arguments):
        return command(self.config, *arguments).stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def take(self, labels, *flags):
        return self.json("outcomes", "import", write_outcomes(self.folder / "outcomes.csv", labels), *flags)
