"""Writes samples of what this version stores and offers. README.md beside this file says when."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.monitors import InMemory
from tests.samples.snapshots import write_snapshots
from tests.samples.surface import surface
from tests.traffic import traffic, write_reference


def write_state(target: Path) -> None:
    """The curator's database and the store, as the service leaves them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = write_reference(folder / "reference.csv", rows=120, version="v1")
        reference = {"path": path, "meta_models": True}
        with InMemory(folder, reference=reference, policy={"audit_rate": 0.3, "max_error": 0.4}).running() as run:
            records, labels = traffic(30, seed=1, version="v1")
            run.process(records)
            *labeled, withdrawn, erased, _ = [review["id"] for review in run.read(run.topics.review)]
            answers = [{"id": name, "label": labels[name]} for name in (*labeled, withdrawn)]
            answers += [{"id": withdrawn, "label": None}, {"id": erased, "erase": True}]
            (alone,), truth = traffic(1, seed=2, prefix="alone", version="v1")
            answers.append(alone | {"label": truth["alone0"], "reviewer": "reviewer-1"})
            labeled, labels = [*labeled, "alone0"], labels | truth
            run.send(answers, run.topics.labels)
            run.wait(
                lambda: run.metric("labels_total") == len(answers) and run.service.pipeline.database.fact("fitted")
            )
        run.store.activate(run.store.active(), pin=True)
        shutil.copytree(folder / "state", target / "state", ignore=shutil.ignore_patterns("*.lock"))
        expected = {"labels": {name: labels[name] for name in labeled}, "erased": erased, "records": records}
        (target / "expected.json").write_text(json.dumps(expected | {"verdicts": run.read(run.topics.verdicts)}) + "\n")


if __name__ == "__main__":
    sample = Path(sys.argv[1])
    write_state(sample)
    write_snapshots(sample / "snapshots")
    (sample / "surface.json").write_text(json.dumps(surface(), indent=2) + "\n")
