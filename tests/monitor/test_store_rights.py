"""The snapshot store and the history where rights are short, the bucket is mistyped, or folders are real."""

import json

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from harness.polling import until
from monitor.metrics import Registry
from monitor.settings import SnapshotSettings
from monitor.snapshots.files import StoreUnavailable, open_files
from monitor.snapshots.follower import Follower, SnapshotMetrics
from monitor.snapshots.store import Store


def followed(store):
    follower = Follower(store, SnapshotMetrics(Registry("loans")))
    follower.check()
    return follower


@pytest.mark.slow
def test_each_role_works_with_its_documented_rights_and_says_so_with_fewer(s3_server, loans_snapshot, caplog):
    def store(user, url="s3://snapshots/loans"):
        return Store(SnapshotSettings(url=url, storage_options=s3_server.options | {"key": user}))

    def allow(**actions):
        statements = [
            {"Effect": "Allow", "Principal": f"arn:aws:iam::000000000000:user/{user}", "Action": names}
            | {"Resource": "arn:aws:s3:::snapshots/loans/*"}
            for user, names in actions.items()
        ]
        policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
        fsspec.filesystem("s3", **s3_server.options).call_s3("put_bucket_policy", Bucket="snapshots", Policy=policy)

    worker, curator, snapshot_id = store("worker"), store("curator"), loans_snapshot.manifest.id
    assert followed(store("key", "s3://snapshot/loans")).failing
    assert "bucket does not exist" in caplog.text
    assert followed(worker).failing
    assert "docs/guides/access.md lists the rights" in caplog.text

    allow(worker=["s3:GetObject"], curator=["s3:GetObject", "s3:PutObject", "s3:DeleteObject"])
    until(lambda: not followed(curator).failing)
    curator.publish(loans_snapshot)
    assert followed(worker).current.manifest.id == snapshot_id
    curator.activate(snapshot_id, pin=True)
    with pytest.raises(StoreUnavailable, match="Access Denied"):
        worker.activate(snapshot_id, pin=False)
    assert worker.pinned() == snapshot_id

    allow(worker=["s3:PutObject"], curator=["s3:GetObject", "s3:PutObject", "s3:DeleteObject"])
    until(lambda: followed(worker).failing)
    curator.activate(snapshot_id, pin=False)
    assert curator.pinned() is None


class Stubborn(MemoryFileSystem):
    """Reports success, and deletes nothing."""

    protocol = "stubborn"
    _strip_protocol = classmethod(lambda cls, path: MemoryFileSystem._strip_protocol(path.removeprefix("stubborn://")))
    rm = rm_file = lambda *arguments, **options: None


class WithFolders(LocalFileSystem):
    """As SFTP and HDFS, which write only into a folder that exists."""

    _strip_protocol = classmethod(lambda cls, path: str(path).removeprefix("folders://"))


fsspec.register_implementation("stubborn", Stubborn, clobber=True)
fsspec.register_implementation("folders", WithFolders, clobber=True)


@pytest.mark.parametrize("name", ["day", "day/part"])
def test_a_delete_that_did_not_happen_is_an_error(tmp_path, name):
    files = open_files(f"stubborn://{tmp_path.name}", {})
    files.write("day/part", b"kept")
    files.remove("absent")
    with pytest.raises(StoreUnavailable, match=f"{name} was not deleted"):
        files.remove(name)


@pytest.mark.parametrize("scheme", ["local", "folders"])
def test_a_back_end_with_real_folders_gets_them_made(tmp_path, scheme):
    files = open_files(f"{scheme}://{tmp_path}/new/store", {})
    assert (files.read("a/b"), files.names(), files.sizes("a")) == (None, [], {})
    files.write("a/b", b"1")
    files.put("c/d/e", tmp_path / "new/store/a/b")
    files.remove("a")
    assert (files.names(), files.sizes("c"), files.read("c/d/e")) == (["c"], {"c/d/e": 1}, b"1")
