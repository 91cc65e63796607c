"""What is hidden stays hidden: a marker goes in wherever it can, and comes out nowhere."""

import contextlib
import json
import logging
import re
import stat

import httpx
import pandas as pd
import pytest

from harness.histories import Remembering, command, rows
from harness.traffic import traffic, write_reference
from monitor.cli import app
from monitor.transport.base import Outgoing
from reference.core import InputError

pytestmark = pytest.mark.slow

WORD, AMOUNT = "xq7marker", 7654321.25
MARKER = re.compile(f"{WORD}|7,?654,?32|7\\.6543")
SHOWN = [f"x{at}" for at in range(1, 6)]
FILES_ONLY = {"demo", "init", "fit", "score", "evaluate", "backtest", "measure", "study", "run", "snapshots publish"}


def marked(record, **features):
    features = record["features"] | {"amount": AMOUNT} | features
    return record | {"features": features, "context": {"customer": WORD}}


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    """After an incident in a hidden column, dead letters and labels."""
    folder, patch = tmp_path_factory.mktemp("hidden"), pytest.MonkeyPatch()
    table = pd.read_csv(path := write_reference(folder / "reference.csv", 1_000))
    table.assign(amount=10 + table.index % 90).to_csv(path, index=False)
    monitor = Remembering(
        folder,
        reference={"path": path, "segments": ["job", "customer"]},
        policy={"cost_scale": {"yes": "amount"}, "audit_rate": 0.2},
        privacy={"features": SHOWN, "context": False},
    )
    patch.setattr("monitor.transport.kafka.KafkaTransport", lambda _: monitor.transport)
    patch.setattr(monitor.transport, "close", lambda: None)
    handler, logger = logging.FileHandler(folder / "log"), logging.getLogger("monitor")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    with monitor.running():
        records, truth = traffic(3_000, 1)
        for start in range(0, 3_000, 500):
            monitor.remember([marked(one, job=WORD, x0=AMOUNT) for one in records[start : start + 500]])
        bodies = json.dumps(marked(records[0], x0=WORD)), json.dumps(marked(records[1]))[:-1], f'"{WORD}"'
        headers = ("authorization", WORD.encode()), ("trace", WORD.encode())
        monitor.transport.sink().deliver([Outgoing("loans", None, body.encode(), headers) for body in bodies])
        monitor.wait(lambda: monitor.metric("dead_letters_total") == 3 and monitor.metric("column_fault_ratio"))
        monitor.label({one["id"]: truth[one["id"]] for one in monitor.read(monitor.topics.review)[:200]})
        monitor.wait(lambda: monitor.json("incidents", "list"))
        yield monitor
    logger.removeHandler(handler)
    logger.setLevel(logging.NOTSET)
    handler.close()
    patch.undo()


def commands_of(group, before=""):
    for one in group.registered_commands:
        yield before + (one.name or one.callback.__name__.replace("_", "-"))
    for one in group.registered_groups:
        yield from commands_of(one.typer_instance, f"{one.name} ")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def files_in(folder, read):
    """What `read` gives for each file. The monitor is running, so a file may be renamed before its turn."""
    found = {}
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file():
                found[path] = read(path)
    return found


def test_no_command_shows_it(monitor):
    folder = monitor.folder
    (folder / "outcomes.csv").write_text("id,label\n" + "".join(f"r{n},yes\n" for n in range(3_000)))
    incident = re.search(r'"id": ?"(\w+)"', monitor.text("incidents", "list", "--json"))[1]
    calls = {
        "outcomes import": [[folder / "outcomes.csv"]],
        "report": [[], ["--json", "--by", "job"], ["--by", "customer", "--html", folder / "report.html"]],
        "explain": [["r0"], ["r0", "--json"]],
        "replay": [[]],
        "incidents list": [[], ["--json"]],
        "incidents expect": [[incident]],
        "snapshots list": [[]],
        "snapshots show": [["--json"]],
        "snapshots activate": [["--no-pin"]],
        "snapshots rebaseline": [[]],
        "labels export": [["--out", folder / "export.csv"]],
        "database backup": [[folder / "backup"]],
        "database restore": [[folder / "backup"]],
        "database rebuild": [[]],
        "database copy": [["--to", folder / "copy"]],
        "outcomes list": [[]],
        "outcomes undo": [["none"]],
        "erase": [["r2999"]],
    }
    assert calls.keys() | FILES_ONLY == set(commands_of(app))
    for name, each in calls.items():
        for words in each:
            try:
                said = command(monitor.config, *name.split(), *words).output
            except InputError as error:
                said = str(error)
            assert said, name
            assert not MARKER.search(said), name


def test_no_route_and_no_series_shows_it(monitor):
    own = {"id": (review := monitor.read(monitor.topics.review)[-2])["id"], "digest": review["digest"]}
    paths = {route.path for router in monitor.service.monitors[0].served.routers for route in router.routes}
    with httpx.Client(base_url=f"http://{monitor.service.api_address}", trust_env=False, timeout=60) as client:
        asked = own | {"reviewer": "reviewer-1", "seat": "a-seat-of-its-own"}
        replies = [client.get(path, params=asked) for path in paths] + [client.post(path, json=asked) for path in paths]
    assert sum(reply.status_code == 200 and "x1" in reply.text for reply in replies) >= 3
    assert [reply.url for reply in replies if MARKER.search(reply.text)] == []
    assert "segment_records" in monitor.page()
    assert not re.search(WORD, monitor.page())


def test_no_topic_file_or_log_holds_it(monitor):
    outputs = [name for name in monitor.transport._topics if name != monitor.topics.input]
    assert [name for name in outputs if MARKER.search(repr(monitor.transport.messages(name)))] == []
    assert not any("expected_cost" in one for name in outputs for one in monitor.read(name))
    kept = rows(monitor.archive)
    assert not MARKER.search(repr(kept))
    assert {(row["expected_cost"], *dict(row["costs"] or ()).values()) for row in kept} <= {(None, None), (None,)}
    texts = files_in(monitor.folder, lambda path: path.read_text("latin-1"))
    assert "Incident" in texts[monitor.folder / "log"]
    assert [path for path, text in texts.items() if MARKER.search(text)] == []


def test_files_that_hold_records_are_their_owners_alone(monitor):
    monitor.text("labels", "export", "--out", export := monitor.folder / "export.jsonl")
    state = monitor.settings.state.path
    modes = files_in(state, mode) | {state: mode(state), export: mode(export)}
    assert {".sqlite", ".npz", ".parquet"} <= {path.suffix for path in modes}
    assert {path.name for path, bits in modes.items() if bits & 0o077} <= {"curator.lock", "reserve"}
