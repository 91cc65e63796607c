"""A monitor on a disk that really fills. It is a program of its own, since it needs a mount of its own."""

import sys
from contextlib import suppress
from pathlib import Path

import reference
from harness.monitors import InMemory, sql
from harness.traffic import traffic
from monitor.labels import retention


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def main(disk, snapshot):
    retention._PRUNE_SECONDS = 0.5
    run = InMemory(disk, reference.load(snapshot), policy={"audit_rate": 1})
    with run.running():
        run.process(traffic(2000, seed=1)[0])
        run.wait(lambda: run.metric("review_queue_records") == 2000)
        run.wait(lambda: not (disk / "state/curator.sqlite-wal").stat().st_size)
        fill(disk)
        run.process(traffic(100, seed=2, prefix="full")[0])
        run.wait(lambda: run.metric("database_write_failures_total"))
        assert run.metric("review_queue_records") == 2000

    fill(disk)
    with run.running():
        run.process(traffic(100, seed=3, prefix="restarted")[0])
        assert run.metric("review_queue_records") in (None, 2000)

    fill(disk)
    with InMemory(disk, None, run.transport, policy={"audit_rate": 1}, state={"max_records": 500}).running() as run:
        run.wait(lambda: run.metric("review_queue_records") == 500, 60)
        run.wait(lambda: sql(run.service.pipeline.database, "SELECT sum(next) FROM offsets") == [(2200,)])
        assert (disk / "state/reserve").stat().st_size


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
