"""No label is lost or spoiled in silence, and none that is missing flatters the certificate."""

import pytest

from harness.monitors import LABELED, InMemory, sql
from harness.reviews import Seat
from harness.traffic import traffic, write_table
from monitor.labels import retention


@pytest.mark.slow
def test_skipping_the_wrong_audits_earns_no_certificate(refreshing):
    """The model errs on 7% of records, at random. The target is 5%."""

    def world(count, seed):
        records, _ = traffic(count, seed, prefix=f"{seed}-")
        other = {"yes": "no", "no": "yes"}
        said = {record["id"]: record["prediction"] for record in records}
        return records, {name: other[one] if at % 100 < 7 else one for at, (name, one) in enumerate(said.items())}

    run = refreshing(policy={"audit_rate": 1, "max_error": 0.05})
    write_table(run.path, *world(200, seed=0))
    records, labels = world(6000, seed=1)
    with run.running():
        run.process(records)
        answered = {name: label for at, (name, label) in enumerate(labels.items()) if at % 100 >= 4}
        certificate = run.store.manifest(run.refresh(lambda: run.label(answered)).id).certificate
        assert certificate.accepted is None
        assert 90 < certificate.skipped_rows < 140
        assert "skipped audits count as errors" in certificate.reason
        run.wait(lambda: run.metric("audit_state", state="unproven") == 1)
        assert run.metric("corrected_error_ratio", records="all", bound="upper") > 0.07


def test_a_skip_on_the_page_is_written_down(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 1}).running() as run:
        run.process(traffic(1, seed=1)[0])
        seat = Seat(run.service.api_address)
        seat.post("skip", id=run.wait(seat.record)["id"]).raise_for_status()
        assert sql(run.service.pipeline.database, "SELECT asked, waiting FROM records") == [(1, 1)]


def test_at_the_size_limit_a_backlog_and_bulk_labels_give_way_and_are_counted(
    tmp_path, loans_snapshot, monkeypatch, caplog
):
    monkeypatch.setattr(retention, "_PRUNE_SECONDS", 0.1)
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 0.5}, state={"max_records": 600}).running() as run:
        records, labels = traffic(400, seed=1)
        run.process(records)
        by_hand = {review["id"]: labels[review["id"]] for review in run.read(run.topics.review)}
        run.label(by_hand)
        run.process(traffic(4000, seed=2, prefix="later")[0])
        bulk, truth = traffic(2000, seed=3, prefix="bulk")
        run.send([record | {"label": truth[record["id"]]} for record in bulk], run.topics.labels)
        arrived = len(run.transport.messages(run.topics.review)) + len(bulk)
        run.wait(lambda: run.metric("forgotten_records_total", cause="size") == arrived - 600)
        kept = dict(sql(run.service.pipeline.database, LABELED))
        assert by_hand.items() <= kept.items()
        run.wait(lambda: run.metric("review_queue_records") == 120)
        assert [run.metric("review_queue_records", kind=kind) for kind in ("audit", "review")] == [60, 60]
        assert [run.metric("forgotten_records_total", kind=kind) for kind in ("audit_label", "review_label")] == [0, 0]
    assert "× bulk_label" in caplog.text


@pytest.mark.slow
def test_odd_labels_are_held_back_and_counted_and_features_hide_no_outputs(refreshing, caplog):
    with refreshing(300, policy={"audit_rate": 1}).running() as run:
        records, labels = traffic(140, seed=1)
        run.process(records)
        odd = dict.fromkeys(list(labels)[:30], "YES") | dict.fromkeys(list(labels)[30:60], 1) | {"r60": "ys"}
        with_features = [{"id": r["id"], "label": labels[r["id"]], "features": r["features"]} for r in records[61:]]
        run.send(with_features, run.topics.labels)
        run.wait(lambda: run.metric("labels_total") == len(with_features))
        note = run.refresh(lambda: run.label(odd | {"nobody": "no"}))
        manifest = run.store.manifest(note.id)
        assert (manifest.classes, manifest.labeled_rows, manifest.judged_rows) == (["no", "yes"], 379, 379)
        run.wait(lambda: run.metric("unused_labels", reason="unknown_class") == 61)
        assert (run.metric("unused_labels", reason="unmatched"), run.metric("unused_labels")) == (1, 62)
    assert '"1", "YES", "ys"' in caplog.text
    assert "1 labels match no stored record" in caplog.text


@pytest.mark.slow
def test_with_an_error_target_rows_without_outputs_are_all_fitted(refreshing):
    run = refreshing(policy={"max_error": 0.2})
    records, labels = traffic(1000, seed=0)
    for record in records[600:]:
        record |= {"prediction": "", "probabilities": {"no": "", "yes": ""}}
    write_table(run.path, records, labels)
    with run.running():
        manifest = run.store.manifest(run.store.active())
    assert manifest.rows + manifest.certificate.calibration_rows == 1000


@pytest.mark.slow
def test_a_backlog_is_cut_to_the_reviewers_pace(tmp_path, loans_snapshot, monkeypatch):
    monkeypatch.setattr(retention, "_PRUNE_SECONDS", 0.1)
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 1}).running() as run:
        records, labels = traffic(3000, seed=1)
        run.process(records)
        run.wait(lambda: run.metric("review_queue_records") == 3000)
        seat = Seat(run.service.api_address)
        for _ in range(450):
            seat.post("label", id=(name := seat.record()["id"]), label=labels[name]).raise_for_status()
        run.wait(lambda: run.metric("labels_total") == 450)
        drop = retention.drop_audits
        monkeypatch.setattr(retention, "drop_audits", lambda db, now, step: drop(db, now + 7200, step))
        run.wait(lambda: run.metric("review_queue_records", kind="audit") == 1000)
        assert run.metric("thinned_audits_total") == 1550
        assert run.metric("audit_state", state="measured") == 1
        error = sum(record["prediction"] != labels[record["id"]] for record in records) / 3000
        lower, upper = (run.metric("corrected_error_ratio", records="all", bound=end) for end in ("lower", "upper"))
        assert error - 0.12 < lower < error < upper < error + 0.12
