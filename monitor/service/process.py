"""Stopping and logging, for the commands that keep running."""

import logging
import signal
import sys
import threading


def stop_on_signals() -> threading.Event:
    """SIGTERM and Ctrl-C let the batch in hand finish."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def start_logging(level: int, *, with_threads: bool = False) -> None:
    """A thread is named for its monitor."""
    line = f"%(asctime)s %(levelname)s {'[%(threadName)s] ' * with_threads}%(message)s"
    logging.basicConfig(stream=sys.stderr, level=logging.WARNING, format=line)
    logging.getLogger("monitor").setLevel(level)
    # The client reports each retry of an outage, many times a second. The transport says what matters, once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
