import json
import logging
import subprocess
import sys

import httpx
import pytest

from harness.monitors import InMemory
from harness.traffic import NUMBERS, traffic, write_reference
from monitor.transport.base import Failure, TransportError
from monitor.transport.memory import MemoryTransport
from monitor.worker import delivery
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table
from reference.measures.evidence import MEASURES


class Refusing(MemoryTransport):
    """Refuses writes to one topic while `refusing` is set."""

    refusing, refusals = None, 0

    def sink(self):
        sink, broker = super().sink(), self

        class Sink:
            close = sink.close

            def deliver(self, messages):
                refused = [at for at, message in enumerate(messages) if message.topic == broker.refusing]
                broker.refusals += bool(refused)
                assert sink.deliver([message for message in messages if message.topic != broker.refusing]) == []
                return [Failure(at, "not enough replicas", False) for at in refused]

        return Sink()


@pytest.fixture(scope="module")
def run(tmp_path_factory, loans_snapshot):
    records, labels = traffic(4000, seed=1)
    with InMemory(tmp_path_factory.mktemp("run"), loans_snapshot, policy={"audit_rate": 0.05}).running("worker") as run:
        run.process([record | {"context": {"note": "hello"}} for record in records])
        run.records, run.labels = {record["id"]: record for record in records}, labels
        run.verdicts, run.reviews = run.read(run.topics.verdicts), run.read(run.topics.review)
        yield run


def test_every_record_gets_a_verdict_and_doubtful_or_audited_ones_go_to_review(run):
    assert [verdict["id"] for verdict in run.verdicts] == list(run.records)
    wanted = [verdict["id"] for verdict in run.verdicts if verdict["decision"] == "review" or verdict["audit"]]
    assert [review["id"] for review in run.reviews] == wanted
    assert [message.key.decode() for message in run.transport.messages(run.topics.review)] == wanted
    assert 0.08 < run.metric("records_total", decision="review") / 4000 < 0.12
    assert 0.04 < run.metric("audits_total") / 4000 < 0.06


def test_a_review_message_holds_the_input_its_source_and_an_explanation(run):
    for review in run.reviews:
        record = run.records[review["id"]]
        assert {name: review[name] for name in record} == record
        assert review["context"] == {"note": "hello"}
        assert review["source"]["offset"] == int(review["id"][1:])
        distances = [neighbour["distance"] for neighbour in review["neighbours"]]
        assert distances == sorted(distances)
        assert {neighbour["label"] for neighbour in review["neighbours"]} == {"yes", "no"}
        effects = [signal["effect"] for signal in review["signals"]]
        assert effects == sorted(effects, reverse=True)
        assert effects or "low_confidence" not in review["reasons"]


def test_histograms_count_what_the_verdicts_say(run):
    for measure in MEASURES:
        assert run.metric("measure_count", measure=measure) == 4000
        assert run.metric("reference_measure_ratio", measure=measure) == pytest.approx(1)
    assert run.metric("risk_bucket", le="0.1") == sum(verdict["risk"] <= 0.1 for verdict in run.verdicts)
    assert run.metric("measure_sum", measure="n2") == pytest.approx(sum(v["measures"]["n2"] for v in run.verdicts))
    assert run.metric("measure_bucket", measure="rmd", le="0.5") == sum(v["measures"]["rmd"] <= 0 for v in run.verdicts)
    assert run.metric("consumer_lag_records") == 0
    assert run.metric("drift") == 0


def test_the_error_estimate_needs_no_labels(run):
    wrong = {verdict["id"] for verdict in run.verdicts if verdict["prediction"] != run.labels[verdict["id"]]}
    accepted = {verdict["id"] for verdict in run.verdicts if verdict["decision"] == "accept"}
    assert run.metric("estimated_error_ratio", records="all") == pytest.approx(len(wrong) / 4000, abs=0.02)
    error = len(wrong & accepted) / len(accepted)
    assert run.metric("estimated_error_ratio", records="accepted") == pytest.approx(error, abs=0.02)
    assert error < 0.6 * len(wrong) / 4000


def test_probes_follow_the_loop_and_the_broker(tmp_path, loans_snapshot, monkeypatch):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        with httpx.Client(base_url=f"http://{run.service.metrics_address}") as probe:
            run.wait(lambda: probe.get("/readyz").status_code == 200)
            monkeypatch.setattr(run.transport, "reachable", lambda: False)
            run.wait(lambda: probe.get("/readyz").text == "the broker does not answer\n")
            assert probe.get("/healthz").status_code == 200
            monkeypatch.setattr("monitor.loops.STALLED_SECONDS", 0)
            assert probe.get("/healthz").status_code == 503


def test_offsets_stay_uncommitted_when_delivery_fails(tmp_path, loans_snapshot):
    records, _ = traffic(300, seed=2)
    run = InMemory(tmp_path, loans_snapshot, Refusing())
    run.transport.refusing = run.topics.review
    with run.running("worker"):
        run.send(records)
        run.wait(lambda: run.transport.refusals >= 2)
        assert (run.metric("records_total"), run.metric("consumer_lag_records")) == (0, 300)
    run.transport.refusing = None
    with run.running("worker"):
        run.wait(lambda: run.metric("records_total") == 300, seconds=20)
    assert len(run.read(run.topics.review)) >= 20


def test_no_verdict_promises_a_review_that_is_not_yet_on_its_topic(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot, Refusing())
    run.transport.refusing = run.topics.review
    with run.running("worker"):
        run.send(traffic(300, seed=2)[0])
        run.wait(lambda: run.transport.refusals >= 2)
    assert not [verdict for verdict in run.read(run.topics.verdicts) if verdict["decision"] == "review"]


@pytest.mark.parametrize("refused", ["review", "verdicts"])
def test_delivery_is_retried_until_the_topic_takes_it(tmp_path, loans_snapshot, refused):
    run = InMemory(tmp_path, loans_snapshot, Refusing())
    run.transport.refusing = getattr(run.topics, refused)
    with run.running("worker"):
        run.send(traffic(300, seed=2)[0])
        run.wait(lambda: run.transport.refusals >= 2)
        run.transport.refusing = None
        run.wait(lambda: run.metric("records_total") == 300)
        assert run.metric("delivery_failures_total") >= 2 * len(run.read(run.topics.review)) > 0
    reviewed = [review["id"] for review in run.read(run.topics.review)]
    assert len(set(reviewed)) == len(reviewed)  # what was acknowledged is not sent again
    assert len(run.read(run.topics.verdicts)) == 300


def test_a_broker_that_goes_on_refusing_ends_the_service_with_the_cause(tmp_path, loans_snapshot, monkeypatch):
    monkeypatch.setattr(delivery, "REFUSAL_SECONDS", 0)
    run = InMemory(tmp_path, loans_snapshot, Refusing())
    run.transport.refusing = run.topics.review
    with pytest.raises(TransportError, match="not enough replicas"), run.running("worker"):
        run.send(traffic(300, seed=2)[0])
        run.wait(run.service.stopping.is_set)


def test_a_review_too_large_for_its_topic_is_shortened_and_still_sent(tmp_path, loans_snapshot):
    far = traffic(2, seed=2, shift=100)[0]
    far[0]["context"] = "x" * 2700
    far[1]["features"]["essay"] = "x" * 2700
    with InMemory(tmp_path, loans_snapshot, MemoryTransport(max_message_bytes=3000)).running("worker") as run:
        run.process([*far, b"?" * 2990])
    first, second = run.read(run.topics.review)
    assert (first["withheld"], first["features"]) == (["context"], far[0]["features"])
    assert (second["withheld"], second["source"]["offset"]) == (["features"], 1)
    (letter,) = run.read(run.topics.dead_letter)
    assert "value" not in letter
    assert letter["source"]["offset"] == 2


def test_metrics_only_measures_and_writes_nothing(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, policy={"shadow": True}).running() as run:
        run.process([*traffic(200, seed=2)[0], b"not JSON"])
        assert run.metric("records_total", decision="review") > 5
    for topic in (run.topics.review, run.topics.dead_letter, run.topics.verdicts, run.topics.labels):
        with pytest.raises(TransportError, match="No such topic"):
            run.transport.messages(topic)


def test_a_missing_output_topic_is_named_when_it_may_not_be_created(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot, topics={"create": False})
    with pytest.raises(TransportError, match=r"loans\.review"), run.running("worker"):
        pass


def test_only_listed_features_leave_and_dead_letters_can_be_pointers(tmp_path, loans_snapshot):
    privacy = {"features": ["job", "x0"], "context": False, "dead_letters": "pointer"}
    named, array, broken = traffic(3, seed=2, shift=100)[0]
    named["context"], array["features"] = "SECRET", list(array["features"].values())
    broken["features"]["x1"] = "SECRET"
    with InMemory(tmp_path, loans_snapshot, privacy=privacy).running("worker") as run:
        run.process([named, array, broken])
    reviews = run.read(run.topics.review)
    assert [(set(review["features"]), review["withheld"]) for review in reviews] == [({"job", "x0"}, ["features"])] * 2
    assert '"x1"' in run.read(run.topics.dead_letter)[0]["error"]
    for topic in (run.topics.review, run.topics.dead_letter, run.topics.verdicts):
        assert "SECRET" not in json.dumps(run.read(topic))


def test_a_record_of_another_model_version_is_scored_and_counted(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        run.process(traffic(5, seed=2, version="v2")[0] + traffic(3, seed=3)[0])
        assert run.metric("model_version_mismatches_total") == 5
    assert [verdict["model_version"] for verdict in run.read(run.topics.verdicts)] == ["v2"] * 5 + [None] * 3


def test_drift_is_exported_and_names_the_features_that_moved(tmp_path, loans_snapshot, caplog):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run, caplog.at_level(logging.INFO):
        run.process(traffic(1000, seed=2, shift=2)[0])
        assert run.metric("drift", signal="distance") == 1
        assert run.metric("drift_feature_shift", feature="x4") == pytest.approx(2, abs=0.4)
        assert run.metric("drift_feature_shift", feature="x0") is None
    assert '"x5" by' in caplog.text


def test_over_the_budget_doubtful_records_are_unreviewed_and_never_accepted(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, policy={"max_review_rate": 0.25, "audit_rate": 0.05}).running(
        "worker"
    ) as run:
        new_class = {"prediction": "maybe", "probabilities": {"maybe": 0.8, "yes": 0.1, "no": 0.1}}
        run.process([record | new_class for record in traffic(5000, seed=2)[0]])
        counts = {name: run.metric("records_total", decision=name) for name in ("accept", "review", "unreviewed")}
    assert (counts["accept"], counts["review"] + counts["unreviewed"]) == (0, 5000)
    assert 1200 < counts["review"] == len(run.read(run.topics.review)) <= 1350


@pytest.mark.slow
def test_absurd_records_are_never_accepted_however_many_come(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        far = dict.fromkeys(NUMBERS, 100)
        run.process([record | {"features": record["features"] | far} for record in traffic(5000, seed=2)[0]])
        counts = {name: run.metric("records_total", decision=name) for name in ("accept", "review", "unreviewed")}
    assert (counts["accept"], counts["review"] + counts["unreviewed"]) == (0, 5000)


@pytest.mark.parametrize(("target", "certified"), [(0.15, True), (0.001, False)])
def test_the_certificate_shows_in_verdicts_and_metrics_but_not_for_another_version(tmp_path, target, certified):
    table = read_table(write_reference(tmp_path / "reference.csv", rows=1000, version="v1"))
    with InMemory(tmp_path, fit_table(table, Options(max_error=target))[0]).running("worker") as run:
        run.process(traffic(1, seed=2, version="v1")[0] + traffic(1, seed=2, version="v2")[0])
        assert run.metric("certified") == certified
    assert [verdict["certified"] for verdict in run.read(run.topics.verdicts)] == [certified, False]


def test_a_worker_imports_nothing_that_only_fitting_needs():
    program = "import sys, monitor.cli, monitor.service; print(*{'sklearn', 'duckdb', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"
