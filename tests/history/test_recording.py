"""What a worker writes to the history, and that nothing is lost on the way."""

import json
import time

import httpx
import pytest

from harness.histories import Remembering, rows
from harness.traffic import traffic
from monitor.history import upkeep


def block(run):
    """Takes the history away. Returns what brings it back."""
    (path := run.settings.state.path / "history").touch()
    return path.unlink


def score(run, records):
    return httpx.post(f"http://{run.service.api_address}/v1/score", json=records, trust_env=False, timeout=60)


def test_every_verdict_is_kept_with_what_its_review_message_had(past):
    kept = {row["id"]: row for row in rows(past.archive)}
    for verdict, record in zip(past.read(past.topics.verdicts), past.records, strict=True):
        row = kept[verdict["id"]]
        same = verdict.keys() - {"version", "scored_at", "measures"}
        row["digest"] = f"{row['digest']:016x}"
        assert {name: row[name] for name in same} == {name: verdict[name] for name in same}
        assert dict(row["measures"]) == verdict["measures"]
        assert {
            name: json.loads(row[name]) for name in ("features", "probabilities", "context")
        }.items() <= record.items()
    for review in past.read(past.topics.review):
        row = kept[review["id"]]
        assert (row["signals"], row["neighbours"]) == (review["signals"], review["neighbours"])
        assert (row["source_offset"], row["source_partition"]) == (
            review["source"]["offset"],
            review["source"]["partition"],
        )


def test_privacy_holds_for_valid_and_invalid_records(tmp_path, loans_snapshot):
    run = Remembering(tmp_path, loans_snapshot, privacy={"features": ["x0"], "context": False})
    records = [record | {"context": "secret"} for record in traffic(3, seed=1)[0]]
    records[1]["features"]["x1"], records[2]["features"] = "secret", ["secret"]
    with run.running("worker"):
        run.remember(records)
    kept = rows(run.archive)
    assert [row["decision"] == "invalid" for row in kept] == [False, True, True]
    assert (json.loads(kept[0]["features"]).keys(), kept[0]["withheld"]) == ({"x0"}, True)
    assert "secret" not in str(kept)


def test_scoring_goes_on_without_the_history_and_a_restart_loses_nothing(tmp_path, loans_snapshot):
    run, records = Remembering(tmp_path, loans_snapshot), traffic(300, seed=1)[0]
    restore = block(run)
    with run.running("worker"):
        run.process(records[:200])
        assert score(run, records[200:]).status_code == 200
        run.wait(lambda: run.metric("history_failures_total", work="write"))
        assert run.metric("history_waiting_records") == 300
    restore()
    with run.running("worker"):
        run.wait(lambda: run.metric("history_records_total") == 300)
    assert sorted(row["id"] for row in rows(run.archive)) == sorted(record["id"] for record in records)
    assert not list((run.settings.state.path / "journal").iterdir())
    with run.running("worker"):
        run.remember(traffic(1, seed=2, prefix="next")[0])
        assert run.metric("records_total") == 1


def test_a_journal_that_a_crash_cut_off_gives_all_that_was_answered(tmp_path, loans_snapshot):
    run, records = Remembering(tmp_path, loans_snapshot), traffic(3, seed=1)[0]
    restore = block(run)
    with run.running("worker"):
        for record in records:
            score(run, record).raise_for_status()
    last = max((run.settings.state.path / "journal").iterdir(), key=lambda path: path.stat().st_mtime_ns)
    last.write_bytes(last.read_bytes()[:-100])
    restore()
    with run.running("worker"):
        run.wait(lambda: run.metric("history_records_total"))
    assert sorted(row["id"] for row in rows(run.archive)) == ["r0", "r1"]


def test_a_worker_that_can_hold_no_more_waits_and_says_so(tmp_path, loans_snapshot, monkeypatch):
    monkeypatch.setattr("monitor.worker.recorder.MOST_BYTES", 1000)
    run, records = Remembering(tmp_path, loans_snapshot), traffic(200, seed=1)[0]
    restore = block(run)
    with run.running("worker"):
        run.process(records[:100])
        assert "history" in score(run, records[0]).json()["detail"]
        time.sleep(1.2)  # the poll that was under way ends
        run.send(records[100:])
        run.wait(lambda: run.metric("consumer_lag_records") == 100)
        assert run.metric("records_total") == 100
        restore()
        run.wait(lambda: run.metric("history_records_total") == 200)


def test_a_replay_counts_once_before_and_after_a_merge_and_a_reused_id_twice(past):
    again = traffic(10, seed=2)[0]
    with past.running("worker"):
        past.remember(past.records[:500])
        past.remember(again)
    before = past.json("report")
    assert (before["overall"]["records"], len(rows(past.archive))) == (2010, 2510)
    assert upkeep.merge(past.archive, time.time()) == 0
    assert upkeep.merge(past.archive, time.time() + 700) >= 1
    assert (len(rows(past.archive)), all(part.is_merged for part in past.archive.parts("verdicts"))) == (2010, True)
    assert past.json("report")["overall"] == pytest.approx(before["overall"])
    assert len(past.json("explain", "r3")["verdicts"]) == 2


def test_a_record_is_filed_under_its_own_day_and_old_days_expire(tmp_path, loans_snapshot, monkeypatch):
    run, now = Remembering(tmp_path, loans_snapshot, history={"keep_days": 10}), time.time()
    for record, at in zip(traffic(3, seed=1)[0], (now - 20 * 86_400, now - 5 * 86_400, now / 1000), strict=True):
        with monkeypatch.context() as patch:
            patch.setattr("monitor.transport.memory.time.time_ns", lambda at=at: int(at * 1e9))
            run.send([record])
    with run.running("worker"):
        run.wait(lambda: run.metric("history_records_total") == 3)
    assert len({part.day for part in run.archive.parts("verdicts")}) == 3
    upkeep.expire(run.archive, now)
    assert sorted(row["id"] for row in rows(run.archive)) == ["r1", "r2"]


def test_an_incident_is_one_across_a_restart_and_ends_with_its_repair(tmp_path, loans_snapshot):
    run = Remembering(tmp_path, loans_snapshot)
    for seed in (1, 2):
        with run.running("worker"):
            run.remember(traffic(1000, seed, prefix=f"{seed}-", zeroed=0.3)[0])
            (incident,) = run.json("report")["incidents"]
            assert (incident["columns"], incident["kind"], incident["end"]) == (["x0"], "zero", None)
            if seed == 2:
                run.remember(traffic(300, 3)[0])
    (incident,) = run.json("report")["incidents"]
    assert (bool(incident["end"]), incident["share"]) == (True, pytest.approx(0.3, abs=0.04))


def test_segments_have_series_for_a_bounded_number_of_values(tmp_path, loans_snapshot):
    run, records = Remembering(tmp_path, loans_snapshot, reference={"segments": ["job", "shop"]}), traffic(300, 1)[0]
    with run.running("worker"):
        run.process([record | {"context": {"shop": at % 100}} for at, record in enumerate(records)])
        nurses = sum(record["features"]["job"] == "nurse" for record in records)
        assert run.metric("segment_records_total", column="job", value="nurse") == nurses
        assert run.metric("segment_records_total", column="shop", value="(other)") == 240
        total = run.metric("estimated_errors_total", records="all")
        assert run.metric("segment_estimated_errors_total", column="shop") == pytest.approx(total)
