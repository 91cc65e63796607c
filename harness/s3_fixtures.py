"""A local S3 server: SeaweedFS, on loopback."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest

from harness.polling import until

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@pytest.fixture
def s3_server(tmp_path_factory, monkeypatch):
    """Has the bucket `snapshots`. `options` are fsspec's for it, and `stop()` takes it away.

    With the `key` "worker" or "curator", a client has what the bucket's policy gives it. The curator may also list.
    """
    if not shutil.which("weed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs SeaweedFS: weed is not on PATH")
    import s3fs

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    folder = tmp_path_factory.mktemp("s3")
    with contextlib.ExitStack() as stack:
        ports = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}
    user = {"name": "test", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]}
    others = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": "secret"}], "actions": actions}
        for name, actions in (("worker", []), ("curator", ["List"]))
    ]
    (folder / "users.json").write_text(json.dumps({"identities": [user, *others]}))
    command = ["weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 'users.json'}", "-ip=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3.port.iceberg=0"]
    command += ["-volume.minFreeSpace=10MiB", *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    options = {"key": "key", "secret": "secret", "endpoint_url": endpoint, "client_kwargs": {"region_name": "local"}}

    def writable():
        time.sleep(0.3)
        assert server.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(Exception):
            system = s3fs.S3FileSystem(skip_instance_cache=True, **options)
            if not system.exists("snapshots"):
                system.call_s3("create_bucket", Bucket="snapshots")
            system.pipe_file("snapshots/ready", b"yes")
            return True
        return False

    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            until(writable, 120)
            yield SimpleNamespace(options=options, stop=server.kill)
        finally:
            server.kill()
