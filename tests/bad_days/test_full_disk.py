import subprocess
import sys

import pytest

from harness.programs import ROOT, program


@pytest.mark.slow
def test_scoring_goes_on_the_gauges_stay_true_and_a_lower_limit_frees_space(tmp_path, loans_snapshot):
    loans_snapshot.save(tmp_path / "snapshot")
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=24m tmpfs "$1" && exec "$0" -m tests.bad_days.full_disk "$@"'
    command = [
        program("unshare"),
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        sys.executable,
        disk,
        tmp_path / "snapshot",
    ]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-5000:]
