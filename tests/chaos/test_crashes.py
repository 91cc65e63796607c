"""kill -9 before every step of a write and of a publish. failures.py kills a whole curator during a fit."""

import itertools
from contextlib import closing

import pytest

from harness.monitors import LABELED, InMemory, sql
from harness.traffic import traffic, write_reference
from monitor.labels.database import Database
from monitor.labels.intake import Intake
from monitor.settings import SnapshotSettings
from monitor.snapshots.store import Store
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table
from tests.chaos.crashes import publish, was_killed, write_down


def contents(database):
    """Without the rows' numbers, which depend on how the messages were batched."""
    parts = "id, digest, label, waiting FROM records", "id, label, at FROM label_log", "* FROM offsets"
    return [sql(database, f"SELECT {part}") for part in parts]


@pytest.mark.slow
def test_a_curator_killed_at_any_step_of_a_write_loses_no_label(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 1}).running("worker") as monitor:
        monitor.process(traffic(3, seed=1)[0])
    topics = monitor.topics
    monitor.transport.create_topic(topics.labels)
    said = [("r0", "yes"), ("r1", "yes"), ("r2", "no"), ("r0", "no"), ("r1", None), ("early", "yes")]
    monitor.send([{"id": name, "label": label} for name, label in said], topics.labels)
    reviews, labels = monitor.transport.messages(topics.review), monitor.transport.messages(topics.labels)
    batches = [reviews[:2] + labels[:3], reviews[2:] + labels[3:]]

    results, resumed_from = [], set()
    for step in itertools.count():
        killed = was_killed(write_down, step, tmp_path / str(step), topics.labels, batches)
        with closing(Database(tmp_path / str(step))) as database:
            intake = Intake(database, topics.labels)
            resumed_from.add(tuple(intake.offsets().values()))
            intake.write(monitor.transport.reader([topics.review, topics.labels], intake.offsets()).poll(0))
            assert dict(sql(database, LABELED)) == dict(said)
            results.append([sorted(rows, key=str) for rows in contents(database)])
        if not killed:
            break
    assert len(resumed_from) == 3  # nothing, the first batch, or both: never a part of one
    assert all(result == results[-1] for result in results)


@pytest.mark.slow
def test_a_curator_killed_at_any_step_of_a_publish_leaves_a_whole_snapshot_in_use(tmp_path, loans_snapshot):
    old, new = loans_snapshot, fit_table(read_table(write_reference(tmp_path / "new.csv", 200)), Options())[0]
    files, in_use = new.files(), []
    for step in itertools.count():
        folder = tmp_path / str(step)
        settings = SnapshotSettings(url=str(folder), keep=1)  # so that the old one is pruned, too
        store = Store(settings)
        store.publish(old)
        killed = was_killed(publish, step, settings, new.manifest, files)
        in_use.append(store.load(store.active()).manifest.id)
        for note in store.published():
            assert store.load(note.id)

        store.publish(new)  # as the next curator does
        assert [path.name for path in folder.iterdir() if path.is_dir()] == [new.manifest.id]
        assert store.active() == new.manifest.id
        if not killed:
            break
    assert [name for name, _ in itertools.groupby(in_use)] == [old.manifest.id, new.manifest.id]
