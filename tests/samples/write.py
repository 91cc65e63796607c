"""Writes a sample of the current stored formats, by running the service."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.monitors import InMemory
from tests.traffic import traffic, write_reference


def write(target: Path) -> None:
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
            run.send(answers, run.topics.labels)
            run.wait(lambda: run.metric("labels_total") == len(answers) and run.service.database.fact("fitted"))
        shutil.copytree(folder / "state", target / "state", ignore=shutil.ignore_patterns("*.lock"))
        expected = {"labels": {name: labels[name] for name in labeled}, "erased": erased, "records": records}
        (target / "expected.json").write_text(json.dumps(expected | {"verdicts": run.read(run.topics.verdicts)}) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
