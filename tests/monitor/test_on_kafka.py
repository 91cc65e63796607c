"""The real command on Apache Kafka, with real data."""

import json
import subprocess
import uuid
from contextlib import closing

import pandas as pd
import pytest

from harness.cases import production_model, read
from harness.monitors import COMMAND, Process, Tap, tables
from harness.traffic import send, traffic, write_reference, write_table
from monitor.settings import Settings
from monitor.transport.kafka import KafkaTransport


def connect(broker, folder, partitions=3, **overrides):
    topic = broker.create_topic(f"loans-{uuid.uuid4().hex[:8]}", partitions=partitions)
    config = tables(folder, broker.bootstrap_servers, topic, **overrides)
    return config, Settings(**config).topics, closing(KafkaTransport(Settings(**config).kafka))


def served(table):
    """A model's records on the rows after the 3,000 that it learned from, and their labels."""
    features = table.drop(columns="label")
    model = production_model("logistic", 0).fit(features[:3000], table["label"][:3000])
    probabilities = pd.DataFrame(model.predict_proba(features), columns=model.classes_)
    columns = (
        json.loads(features.to_json(orient="records")),
        probabilities.idxmax(axis=1),
        probabilities.to_dict("records"),
    )
    records = [
        {"id": f"r{at}", "features": row, "prediction": prediction, "probabilities": shares}
        for at, (row, prediction, shares) in enumerate(zip(*columns, strict=True))
    ]
    return records[3000:], {f"r{at}": label for at, label in enumerate(table["label"])}


@pytest.mark.parametrize("name", ["adult", "letter"])
@pytest.mark.slow
def test_the_stream_gives_the_verdicts_of_score_and_lowers_the_error(kafka_broker, test_data, tmp_path, name):
    records, labels = served(read(test_data, name).sample(18_000, random_state=0))
    known, records = records[:5000], records[5000:]
    reference = {"path": write_table(tmp_path / "reference.csv", known, labels)}
    # One partition fixes the order. In a few orders, a chance run of easy or hard records moves the threshold.
    config, topics, connection = connect(kafka_broker, tmp_path, partitions=1, reference=reference)
    with connection as transport, Process(tmp_path, config) as monitor:
        send(transport.sink(), topics.input, records)
        monitor.wait(lambda: monitor.metric("records_total") == 10_000)
        counted = {decision: monitor.metric("records_total", decision=decision) for decision in ("accept", "review")}
        snapshot = tmp_path / "state" / "snapshots" / monitor.snapshot
        monitor.process.terminate()
        assert monitor.process.wait(60) == 0
        tap = Tap(transport, topics.verdicts, topics.review)
        streamed = {verdict["id"]: verdict for verdict in tap.await_count(topics.verdicts, 10_000)}
        wanted = {name for name, verdict in streamed.items() if verdict["decision"] == "review" or verdict["audit"]}
        assert {review["id"] for review in tap.await_count(topics.review, len(wanted))} == wanted
        with kafka_broker.admin() as admin:
            (committed,) = admin.list_group_offsets(f"hardness-monitor.{topics.input}").values()
        assert sum(position.offset for position in committed.values()) == 10_000

    rows = write_table(tmp_path / "traffic.csv", records, labels)
    lines = subprocess.run([COMMAND, "score", rows, "--snapshot", snapshot], capture_output=True, check=True).stdout
    scored, aside = [json.loads(line) for line in lines.splitlines()], dict.fromkeys(["scored_at", "audit", "digest"])
    assert [verdict | aside for verdict in scored] == [streamed[record["id"]] | aside for record in records]

    verdicts = pd.DataFrame(scored)
    wrong, accepted = verdicts["prediction"] != verdicts["id"].map(labels), verdicts["decision"] == "accept"
    print(
        f"{name}: {1 - accepted.mean():.1%} reviewed, error {wrong.mean():.1%}, accepted {wrong[accepted].mean():.1%}"
    )
    assert counted == {"accept": accepted.sum(), "review": 10_000 - accepted.sum()}
    assert 800 <= counted["review"] <= 1200
    assert wrong[accepted].mean() < 0.8 * wrong.mean()


@pytest.mark.slow
def test_replacing_the_reference_swaps_the_snapshot_mid_stream_and_a_broken_one_changes_nothing(kafka_broker, tmp_path):
    path = write_reference(tmp_path / "reference.csv")
    config, topics, connection = connect(kafka_broker, tmp_path, reference={"path": path, "refresh_seconds": 0.2})
    with connection as transport, Process(tmp_path, config) as monitor:
        sink, sent = transport.sink(), []

        def stream_until(condition):
            """Each small batch must be scored before the next is sent. Returns how many there were."""
            batches = 0
            while not condition() or not batches:
                sent.extend(traffic(20, seed=len(sent), prefix=f"{len(sent)}-")[0])
                send(sink, topics.input, sent[-20:])
                monitor.wait(lambda: monitor.metric("records_total") == len(sent))
                batches += 1
                assert batches < 2000
            return batches

        first = monitor.wait_ready().snapshot
        stream_until(lambda: True)
        write_reference(path, seed=1)
        assert stream_until(lambda: monitor.snapshot != first) > 3  # scoring went on during the fit
        second = monitor.snapshot
        path.write_text("x0,label\n1,yes\nabout 5,no\n3,no\n")
        stream_until(lambda: monitor.metric("refresh_failing") == 1)
        assert monitor.snapshot == second
        assert '"about 5" is not a number' in monitor.log
        verdicts = Tap(transport, topics.verdicts).await_count(topics.verdicts, len(sent))
    assert sorted(verdict["id"] for verdict in verdicts) == sorted(record["id"] for record in sent)
    assert {verdict["snapshot"] for verdict in verdicts} == {first, second}


@pytest.mark.parametrize("where", ["folder", "s3"])
@pytest.mark.slow
def test_labels_lead_to_a_snapshot_that_both_workers_adopt_while_scoring(kafka_broker, tmp_path, request, where):
    s3 = request.getfixturevalue("s3_server") if where == "s3" else None
    snapshots = {"url": "s3://snapshots/loans", "storage_options": s3.options} if s3 else {}
    config, topics, connection = connect(kafka_broker, tmp_path, snapshots=snapshots | {"poll_seconds": 0.3})
    reference = {"path": write_reference(tmp_path / "reference.csv"), "refresh_seconds": 0.2}
    with (
        connection as transport,
        Process(tmp_path, config | {"reference": reference}, "curator", "curator") as curator,
        Process(tmp_path, config, "worker", "one") as one,
        Process(tmp_path, config, "worker", "two") as two,
    ):
        sink, tap, truth = transport.sink(), Tap(transport, topics.verdicts, topics.review), {}

        def stream_until(condition):
            batches = 0
            while not condition() or not batches:
                records, labels = traffic(50, seed=len(truth), prefix=f"{len(truth)}-")
                truth.update(labels)
                send(sink, topics.input, records)
                one.wait(lambda: len({verdict["id"] for verdict in tap[topics.verdicts]}) == len(truth))
                batches += 1
                assert batches < 2000
            return batches

        first = one.wait_ready().snapshot
        assert two.wait_ready().snapshot == first
        stream_until(lambda: one.metric("records_total") and two.metric("records_total") and len(truth) >= 200)
        asked = {review["id"] for review in tap[topics.review]}
        send(sink, topics.labels, [{"id": name, "label": truth[name]} for name in asked])

        def adopted():
            show = [COMMAND, "snapshots", "show", "--json", "--config", curator.config]
            if first in (current := {one.snapshot, two.snapshot}) or len(current) > 1:
                return False
            manifest = json.loads(subprocess.run(show, capture_output=True, check=True).stdout)
            return {manifest["id"]} == current and manifest["rows"] == 600 + len(asked)

        assert stream_until(adopted) > 3  # scoring went on during the fit
        curator.process.kill()
        if s3:
            s3.stop()
        before = len(truth)
        stream_until(lambda: len(truth) >= before + 500)
        assert one.snapshot == two.snapshot == tap[topics.verdicts][-1]["snapshot"] != first
