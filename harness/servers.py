"""Other people's servers, which may take long to stop or stop with a code of their own."""

import contextlib
import os
import re
import signal
import subprocess
import time

from harness.polling import until


@contextlib.contextmanager
def running(command, folder, log):
    """Ends with kill -9, of the program and its children."""
    with (folder / log).open("a") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print((folder / log).read_text()[-4000:])


def said(process, log, pattern):
    """Waits for the pattern in the program's log."""

    def check():
        time.sleep(0.05)
        assert process.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    return until(check, 180)
