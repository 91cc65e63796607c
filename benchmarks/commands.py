"""The time and memory of one command of the monitor."""

import subprocess
import sys
from typing import NamedTuple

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


def measured(*arguments: object) -> Measured:
    output = subprocess.check_output([sys.executable, "-c", _BETWEEN, COMMAND, *map(str, arguments)])
    printed, _, figures = output.rstrip().rpartition(b"\n")
    seconds, megabytes = map(float, figures.split())
    return Measured(seconds, megabytes, printed)
