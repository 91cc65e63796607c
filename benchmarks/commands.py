"""The time and memory of one command of the monitor."""

import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from harness.monitors import COMMAND

# A child starts with its parent's peak memory, so the command is run from a small process in between.
_BETWEEN = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    printed: bytes


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def running_from(checkout: Path) -> AbstractContextManager:
    """Within it, the processes that are started run that checkout's code."""
    return patch.dict(os.environ, PYTHONPATH=str(checkout.resolve()))


def measured(*arguments: object) -> Measured:
    output = subprocess.check_output([sys.executable, "-c", _BETWEEN, COMMAND, *map(str, arguments)])
    printed, _, figures = output.rstrip().rpartition(b"\n")
    seconds, megabytes = map(float, figures.split())
    return Measured(seconds, megabytes, printed)
