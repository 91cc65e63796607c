"""Each failure strikes under traffic, checks that it was noticed, and ends. The rig checks that nothing is lost."""

import itertools
import json
import os
import re
import resource
import signal
import time
from pathlib import Path

from kafka import TopicPartition

from harness.traffic import traffic
from monitor.formats import to_record
from monitor.messages.record import digests_of
from monitor.worker.judge import audited
from reference.snapshot.snapshot import ARRAYS, MANIFEST
from tests.chaos.cluster import Node
from tests.chaos.rig import REVIEW_BYTES

CUT_OFF_SECONDS = 4, 10  # past the timeouts of a session and of a delivery


def worker_killed_at_full_speed(rig):
    rig.feed_and_catch_them_busy()
    rig.end(rig.rng.choice(rig.workers))
    rig.start_worker()
    rig.await_group()


def worker_killed_holding_a_batch(rig):
    """Its reviews are refused, so the kill is sure to fall between the poll and the acknowledgement."""
    victim = rig.rng.choice(rig.workers)
    with rig.reviews_refused():
        holding = _says(victim, "stays uncommitted")
        rig.feed()
        rig.wait(holding, "the worker to hold a batch")
        rig.end(victim)
    rig.start_worker()
    rig.await_group()


def worker_joins_and_another_leaves(rig):
    leaving, joining = rig.rng.choice(rig.workers), rig.start_worker()
    steps = 20
    for _ in range(steps):  # the join falls somewhere in this traffic, or else in the backlog that follows
        rig.feed(rig.records_per_failure // 2 // steps)
    rig.wait(lambda: "Using snapshot" in joining.log, "the new worker to start")
    rig.feed(rig.records_per_failure // 2)
    rig.await_group()
    rig.feed_and_catch_them_busy()
    assert rig.end(leaving, signal.SIGTERM) == 0, leaving.log
    rig.await_group()


def broker_restarted(rig):
    _outage(rig, rig.broker.stop, rig.broker.start)


def broker_killed(rig):
    _outage(rig, rig.broker.kill, rig.broker.start)


def broker_frozen(rig):
    _outage(rig, rig.broker.freeze, rig.broker.thaw)


def _outage(rig, begin, end):
    everyone = [rig.curator, *rig.workers]
    rig.wait(lambda: all(one.get("/readyz").status_code == 200 for one in everyone), "readiness")
    complaints = [_says(one, "ERROR The broker does not answer") for one in everyone]
    rig.feed_and_catch_them_busy()
    begin()
    try:
        rig.wait(lambda: all(complained() for complained in complaints), "the outage to be logged")
        rig.wait(lambda: all(one.get("/readyz").status_code == 503 for one in everyone), "readiness to fail")
        assert all(one.get("/healthz").status_code == 200 for one in everyone)
        relief = [_says(one, "The broker answers again") for one in everyone]
    finally:
        end()
    rig.wait(lambda: all(relieved() for relieved in relief), "the outage's end to be logged")
    rig.wait(lambda: all(one.get("/readyz").status_code == 200 for one in everyone), "readiness to return")


def leader_killed(rig):
    _without_a_leader(rig, Node.kill, Node.start)


def leader_frozen(rig):
    """To the other brokers and to the monitor it is cut off. It wakes in the belief that it still leads."""
    _without_a_leader(rig, Node.freeze, Node.thaw)


def _without_a_leader(rig, begin, end):
    node = _a_leader(rig)
    rig.feed_and_catch_them_busy()
    begin(node)
    try:
        rig.wait(lambda: not rig.ledger.owed(), "scoring to go on with the other brokers")
    finally:
        end(node)
    rig.feed(rig.records_per_failure // 10)


def leader_cut_off(rig):
    """From the monitor alone. The other brokers still see it, so it stays the leader."""
    node = _a_leader(rig)
    rig.feed_and_catch_them_busy()
    node.relay.whole.clear()
    try:
        rig.feed(rig.records_per_failure // 10)
        until = time.monotonic() + rig.rng.uniform(*CUT_OFF_SECONDS)
        rig.wait(lambda: time.monotonic() > until, "the cut to end")
        assert rig.ledger.owed(), "the cut held nothing back"
    finally:
        node.relay.whole.set()


def _a_leader(rig):
    return rig.rng.choice(rig.broker.leaders(rig.topics.input))


def column_broken(rig):
    complaints = [_says(worker, r'Incident \w+: "x0"') for worker in rig.workers]
    rig.feed(max(rig.records_per_failure, 2_000 * len(rig.workers)), zeroed=0.3)
    rig.wait(lambda: all(complained() for complained in complaints), "the fault to be logged")
    relief = [_says(worker, r'Incident \w+ has ended: "x0"') for worker in rig.workers]
    while not all(relieved() for relieved in relief):
        rig.feed(2_000)
        rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent and not rig.ledger.owed(), "the sound records")


def review_topic_refuses_writes(rig):
    with rig.reviews_refused():
        complaints = [_says(worker, f"{rig.topics.review}: .*TopicAuthorizationFailed") for worker in rig.workers]
        rig.feed()
        rig.wait(lambda: all(complained() for complained in complaints), "the refusal to be logged")
        assert all(worker.metric("delivery_failures_total") for worker in rig.workers)


def review_too_large_for_its_topic(rig):
    records, _ = traffic(1_000, rig.rng.getrandbits(32), prefix=f"large{rig.sent}-")
    schema = rig.spare_snapshot.manifest.inputs
    digests = digests_of([to_record(record, "") for record in records], schema, schema, b"")
    picked = audited(digests, rig.settings.policy.audit_rate)  # sure of a review
    large = [one | {"context": "x" * REVIEW_BYTES} for one, audit in zip(records, picked, strict=True) if audit]
    with rig.workers_paused():  # so that they share their batches with ordinary records
        rig.feed_these(large)
        rig.feed()
    rig.wait(lambda: all(one["id"] in rig.ledger.reviews for one in large), "the shortened reviews")
    assert {tuple(rig.ledger.reviews[one["id"]]) for one in large} == {("context",)}


def offsets_expired(rig):
    """DeleteRecords moves the start of a partition just as retention does, and at a known moment."""
    marks = {worker: len(worker.log) for worker in rig.workers}
    counted = sum(worker.metric("retention_skipped_records_total") for worker in rig.workers)
    with rig.workers_paused():
        for _ in range(2):  # a fetch that was already waiting may still get the first lot
            rig.feed(50)
        rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent, "the inputs")
        ends = {TopicPartition(*key): end for key, end in rig.ends([rig.topics.input]).items()}
        rig.broker.administer(lambda admin: admin.delete_records(ends))
    deleted = set(rig.ledger.owed())
    rig.feed()

    def all_reported():
        logged = "".join(worker.log[mark:] for worker, mark in marks.items())
        spans = re.findall(r"ERROR \S+ partition (\d+): \d+ records \(offsets (\d+) to (\d+)\) were deleted", logged)
        named = [rig.ledger.inputs[int(at), n] for at, first, last in spans for n in range(int(first), int(last) + 1)]
        rig.ledger.expired |= deleted.intersection(named)
        now = sum(worker.metric("retention_skipped_records_total") for worker in rig.workers)
        return named and now - counted == len(named) and not deleted & rig.ledger.owed()

    rig.wait(all_reported, "each deleted record to be logged and counted")


def labels_topic_made_again(rig):
    """While the curator is paused, the new topic grows past the place that it had reached in the old one."""
    rig.feed()
    rig.settle()
    rig.label()
    rig.settle()
    topic, noticed = rig.topics.labels, _says(rig.curator, f"ERROR The topic {rig.topics.labels} was made again")
    reached = sum(rig.ends([topic]).values())
    rig.curator.process.send_signal(signal.SIGSTOP)
    try:
        rig.broker.make_again(topic)
        rig.label()
        rig.send_labels(itertools.islice(itertools.cycle([*rig.labels.items()][:20]), reached))
    finally:
        rig.curator.process.send_signal(signal.SIGCONT)
    rig.wait(noticed, "the new topic to be noticed")
    rig.wait(lambda: rig.curator.metric("replaced_timestamp_seconds", what=topic), "it to be reported")


def fit_killed(rig):
    failed = _says(rig.curator, "ERROR The refresh failed, and the last good snapshot stays: .*exit code -9")
    os.kill(_start_a_fit(rig), signal.SIGKILL)
    rig.feed()
    rig.wait(failed, "the failure to be logged")
    rig.await_refresh()


def curator_killed_during_a_fit(rig):
    fit = _start_a_fit(rig)
    rig.feed()  # so the curator is writing, too
    rig.label()
    rig.end(rig.curator)
    published = rig.store.published()
    rig.wait(lambda: not _is_running(fit), "the fit to end with its curator")
    assert rig.store.published() == published, "an orphaned fit went on to publish"
    rig.start_curator()
    rig.await_refresh()


def _start_a_fit(rig):
    """Returns the id of its process."""
    rig.feed(300)
    rig.settle()
    started = _says(rig.curator, r"Fitting a snapshot in process (\d+)")
    rig.label()
    return int(rig.wait(started, "a fit to start")[1])


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def disk_full(rig):
    """RLIMIT_FSIZE on the curator and its fits: only the log has room to grow."""
    curator = rig.curator
    pid, limit = curator.process.pid, resource.RLIMIT_FSIZE
    causes = "File too large|disk I/O error"  # with a large database, SQLite fails before the store does
    unpublished = _says(curator, f"ERROR The refresh failed, and the last good snapshot stays: .*({causes})")
    unwritten = _says(curator, "ERROR The database .* cannot be written")
    before = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (len(curator.log) + 40_000, before[1]))
    try:
        rig.change_reference()
        rig.wait(unpublished, "the publish to fail")
        active = rig.store.active()  # a fit that began before the limit may have published
        rig.feed()
        rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent and not rig.ledger.owed(), "scoring to go on")
        rig.label()
        rig.wait(unwritten, "a write to the database to fail")
        assert curator.metric("database_write_failures_total")
        assert rig.store.active() == active
    finally:
        resource.prlimit(pid, limit, before)
    rig.await_refresh()


def snapshot_truncated(rig):
    files = rig.spare_snapshot.files()
    _damaged_snapshot(rig, files | {ARRAYS: files[ARRAYS][: rig.rng.randrange(len(files[ARRAYS]) - 100)]})


def snapshot_tampered(rig):
    files = rig.spare_snapshot.files()
    _damaged_snapshot(rig, files | {MANIFEST: json.dumps(json.loads(files[MANIFEST]) | {"threshold": 1.0}).encode()})


def _damaged_snapshot(rig, files):
    """It becomes current. The workers keep their last good one, and the curator fits a replacement."""
    name, store = rig.spare_snapshot.manifest.id, Path(rig.settings.snapshots.url)
    refusals = [_says(one, f"ERROR Snapshot {name} .* is damaged or was changed.* Keeping") for one in rig.workers]
    (store / name).mkdir(exist_ok=True)
    for part, content in files.items():
        (store / name / part).write_bytes(content)
    (store / "next").write_text(json.dumps({"id": name}))
    (store / "next").replace(store / "current.json")
    rig.wait(lambda: all(refused() for refused in refusals), "the workers to refuse the snapshot")
    rig.feed()
    rig.await_refresh()


def _says(process, pattern):
    """A condition on what the process logs from now on."""
    mark = len(process.log)
    return lambda: re.search(pattern, process.log[mark:])


ON_THE_STREAM = [
    worker_killed_holding_a_batch,
    worker_killed_at_full_speed,
    worker_joins_and_another_leaves,
    review_topic_refuses_writes,
    review_too_large_for_its_topic,
    offsets_expired,
    labels_topic_made_again,
    broker_frozen,
    broker_restarted,
]
ON_THE_CURATOR = [fit_killed, curator_killed_during_a_fit, disk_full, snapshot_truncated, snapshot_tampered]
ON_A_CLUSTER = [leader_killed, leader_frozen, leader_cut_off]
ALL = [*ON_THE_STREAM, broker_killed, column_broken, *ON_THE_CURATOR, *ON_A_CLUSTER]
