import json
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, patch

import pytest
from typer.testing import CliRunner

from monitor.cli import app
from monitor.metrics import Registry
from monitor.settings import SnapshotSettings
from monitor.snapshots.files import StoreUnavailable
from monitor.snapshots.follower import Follower, SnapshotMetrics
from monitor.snapshots.store import Store
from reference import InputError
from reference.snapshot.snapshot import sealed


@pytest.fixture(params=["folder", "url"])
def settings(request, tmp_path):
    return SnapshotSettings(
        url=str(tmp_path / "store") if request.param == "folder" else f"memory://{tmp_path.name}", keep=2
    )


@pytest.fixture(scope="module")
def versions(loans_snapshot):
    """Snapshots that differ only in their threshold."""
    manifests = [loans_snapshot.manifest.model_copy(update={"threshold": at / 10}) for at in range(6)]
    return [sealed(manifest, loans_snapshot.scorer, loans_snapshot.baseline) for manifest in manifests]


def ids(snapshots):
    return [snapshot.manifest.id for snapshot in snapshots]


def test_pruning_keeps_the_newest_the_held_and_the_pinned(settings, versions):
    store = Store(settings)
    assert (store.active(), store.published()) == (None, [])
    store.publish(versions[0])
    store.activate(versions[0].manifest.id, pin=True)
    store.publish(versions[1], "worse")
    for snapshot in versions[2:]:
        store.publish(snapshot)
    assert [note.id for note in store.published()] == ids([versions[5], versions[4], versions[1], versions[0]])
    assert store.load(store.active()).manifest == versions[0].manifest
    with pytest.raises(InputError, match="no snapshot"):
        store.load(versions[2].manifest.id)


@pytest.mark.parametrize("place", ["folder", "s3"])
@pytest.mark.slow
def test_writers_at_once_lose_no_versions_snapshot(place, request, tmp_path, loans_snapshot):
    def publish(name):
        manifest = loans_snapshot.manifest.model_copy(update={"model_version": name})
        Store(settings).publish(sealed(manifest, loans_snapshot.scorer, loans_snapshot.baseline), main=False)

    def slowly(store, versions, write=Store._set_versions):
        time.sleep(0.3)  # between reading the list and writing it
        write(store, versions)

    options = request.getfixturevalue("s3_server").options if place == "s3" else {}
    settings = SnapshotSettings(url="s3://snapshots/at-once" if options else str(tmp_path), storage_options=options)
    with patch.object(Store, "_set_versions", slowly), ThreadPoolExecutor(3) as pool:
        list(pool.map(publish, ["v1", "v2", "v3"]))
    assert set(Store(settings).versions()) == {"v1", "v2", "v3"}


@pytest.mark.parametrize("writes", range(4))
def test_an_interrupted_publish_leaves_the_old_snapshot_active(settings, versions, monkeypatch, writes):
    store = Store(settings)
    store.publish(versions[0])
    write, allowed = store._files.write, iter(range(writes))
    monkeypatch.setattr(store._files, "write", lambda *file: (next(allowed), write(*file)))
    with pytest.raises(StopIteration):
        store.publish(versions[1])
    assert store.active() == versions[0].manifest.id
    for note in store.published():
        store.load(note.id)


def test_a_follower_keeps_its_snapshot_while_the_store_is_damaged_or_away(settings, versions, monkeypatch, caplog):
    store = Store(settings)
    follower = Follower(store, SnapshotMetrics(Registry("loans")))
    store.publish(versions[0])
    follower.check()
    store.publish(versions[1])
    loosened = versions[1].manifest.model_copy(update={"threshold": 1.0})
    store._files.write(f"{loosened.id}/manifest.json", loosened.model_dump_json().encode())
    follower.check()
    assert "damaged or was changed" in caplog.text
    with monkeypatch.context() as patch:
        patch.setattr(store._files, "read", Mock(side_effect=StoreUnavailable("no answer")))
        follower.check()
    assert follower.current.manifest == versions[0].manifest
    store.publish(versions[2])
    follower.check()
    assert follower.current.manifest == versions[2].manifest


def test_an_id_cannot_name_a_path(settings):
    with pytest.raises(InputError, match="no snapshot"):
        Store(settings).load("../other")


def test_a_url_is_shown_without_its_credentials():
    with pytest.raises(InputError) as refusal:
        Store(SnapshotSettings(url="nosuchscheme://user:hunter2@host/path"))
    assert "nosuchscheme://host/path" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_publish_roll_back_pin_and_release_from_the_command_line(tmp_path, versions):
    environment = {
        "HARDNESS_KAFKA__BOOTSTRAP_SERVERS": "unused:1",
        "HARDNESS_TOPICS__INPUT": "loans",
        "HARDNESS_SNAPSHOTS__URL": str(tmp_path / "store"),
    }

    def run(*words):
        return CliRunner().invoke(app, ["snapshots", *words], env=environment, catch_exceptions=False)

    def publish(snapshot):
        snapshot.save(tmp_path / "fitted")
        return run("publish", str(tmp_path / "fitted"))

    def active():
        return json.loads(run("show", "--json").stdout)["id"]

    first, second, third, fourth = ids(versions[:4])
    publish(versions[0])
    assert publish(versions[1]).stdout.strip() == second == active()
    run("activate", first)
    assert f"{first} is pinned" in publish(versions[2]).stderr
    listed = json.loads(run("list", "--json").stdout)
    assert [(entry["id"], entry["active"]) for entry in listed] == [(third, False), (second, False), (first, True)]
    assert "pinned" in run("list").stdout
    assert f"Snapshot {third}" in run("show", third).stdout
    run("activate", "--no-pin")
    assert active() == first
    publish(versions[3])
    assert active() == fourth
