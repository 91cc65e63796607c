"""Writes samples of what this version stores and offers. README.md beside this file says when."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness.histories import Remembering
from harness.monitors import InMemory
from harness.traffic import traffic, write_reference
from monitor.history import upkeep
from monitor.snapshots.changes import ChangeLog
from tests.samples.snapshots import KINDS, write_snapshots
from tests.samples.surface import surface


def write_history(run: InMemory, target: Path) -> None:
    """With a file of each kind: the curator's labels, merged and unmerged verdicts, an import, and an incident."""
    with tempfile.TemporaryDirectory() as scratch:
        later = Remembering(
            Path(scratch), run.store.load(run.store.active()), history={"url": run.settings.history.url}
        )
        upkeep.merge(later.archive, time.time() + 700)
        records, labels = traffic(200, seed=3, prefix="later", version="v1", stuck=True)
        with later.running("worker"):
            later.remember(records)
        later.take(labels)
        shutil.copytree(run.settings.history.url, target / "history")
        expected = {"report": later.json("report"), "explain": later.json("explain", "later0")}
    (target / "history.json").write_text(json.dumps(expected) + "\n")


def write_state(target: Path) -> None:
    """The curator's database and the store, as the service leaves them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = write_reference(folder / "reference.csv", rows=120, version="v1")
        reference = {"path": path, "meta_models": True}
        policy, history = {"audit_rate": 0.3, "max_error": 0.4}, {"keep_days": 1}
        with InMemory(folder, reference=reference, policy=policy, history=history).running() as run:
            records, labels = traffic(30, seed=1, version="v1")
            run.process(records)
            *labeled, withdrawn, erased, _ = [review["id"] for review in run.read(run.topics.review)]
            answers = [{"id": name, "label": labels[name]} for name in (*labeled, withdrawn)]
            answers += [{"id": withdrawn, "label": None}, {"id": erased, "erase": True}]
            (alone,), truth = traffic(1, seed=2, prefix="alone", version="v1")
            answers.append(alone | {"label": truth["alone0"], "reviewer": "reviewer-1"})
            labeled, labels = [*labeled, "alone0"], labels | truth
            run.send([run.read(run.topics.review)[0] | {"model_version": "v2"}], run.topics.review)  # a shadow's
            run.send(answers, run.topics.labels)
            run.wait(
                lambda: run.metric("labels_total") == len(answers) and run.service.pipeline.database.fact("fitted")
            )
            run.wait(lambda: run.metric("outcomes_total") == len(labeled) - 1)  # one label has no record
        write_history(run, target)
        run.store.activate(run.store.active(), pin=True)
        shutil.copytree(
            folder / "state", target / "state", ignore=shutil.ignore_patterns("*.lock", "history", "reserve")
        )
        expected = {"labels": {name: labels[name] for name in labeled}, "erased": erased, "records": records}
        (target / "expected.json").write_text(json.dumps(expected | {"verdicts": run.read(run.topics.verdicts)}) + "\n")


def write_store(target: Path) -> None:
    """With a correction, an incident, and one that is meant."""
    with tempfile.TemporaryDirectory() as scratch:
        run = InMemory(Path(scratch), reference={"path": write_reference(Path(scratch, "reference.csv"), rows=300)})
        with run.running():
            records, labels = traffic(300, seed=1)
            run.process(records)
            run.label({review["id"]: labels[review["id"]] for review in run.read(run.topics.review)})
            for seed, world in enumerate([{"stuck": True}, {}, {"zeroed": 0.5}, {}], start=2):
                run.process(traffic(400, seed, f"{seed}-", **world)[0])
        changes = ChangeLog(run.settings.snapshots)
        changes.expect(changes.known()[0].id, "on call")
        with run.running("worker"):
            run.process(records := traffic(30, seed=9, prefix="last")[0])
        shutil.copytree(run.settings.snapshots.url, target / "store")
        expected = {"records": records, "verdicts": run.read(run.topics.verdicts)[-len(records) :]}
        expected["scored"] = len(run.read(run.topics.verdicts))
        expected["changes"] = [known.listed().model_dump(mode="json") for known in changes.known()]
        (target / "store.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    sample, is_whole = Path(sys.argv[1]), sys.argv[2:] == ["--whole"]
    write_store(sample)
    write_snapshots(sample / "snapshots", KINDS if is_whole else ["dated", "signals"])
    write_state(sample)
    if is_whole:
        (sample / "surface.json").write_text(json.dumps(surface(), indent=2) + "\n")
