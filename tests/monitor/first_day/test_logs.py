"""Each platform's log goes through `init`, and every prediction in it gets a verdict."""

import json
import tomllib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from harness.monitors import Process, Tap
from harness.platform_logs import CLASSES, FEATURES, LOGS, NUMBERED_CLASSES, ONLY_A_CLASS, completion, predictions
from monitor.cli import app
from monitor.formats import make_format
from monitor.messages.batching import batch_of_records
from monitor.settings import KafkaSettings, load_settings
from monitor.snapshots.refresh.bootstrap import describe_traffic
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryTransport
from reference import InputError

ROWS = list(predictions(130))
NAMED = ["--class", "stay", "--class", "leave"]


def send(transport, topic, messages):
    with closing(transport.sink()) as sink:
        assert sink.deliver([Outgoing(topic, None, json.dumps(one).encode()) for one in messages]) == []


def run_init(*flags, broker="kafka:9092", topic="churn"):
    return CliRunner().invoke(app, ["init", "--broker", broker, "--topic", topic, *flags], catch_exceptions=False)


def features_of(name):
    return {"sagemaker-csv": ["x0", "x1", "x2"], "chat": ["text"]}.get(name, FEATURES)


def served(name):
    return [str(CLASSES.index(one["prediction"])) if name in NUMBERED_CLASSES else one["prediction"] for one in ROWS]


@pytest.fixture
def init(monkeypatch, tmp_path):
    """Returns what it printed, the records that its settings read, and their description."""
    monkeypatch.chdir(tmp_path)

    def run(messages, *flags):
        (transport := MemoryTransport()).create_topic("churn")
        monkeypatch.setattr("monitor.transport.kafka.KafkaTransport", lambda _: transport)
        send(transport, "churn", messages)
        result, settings = run_init(*flags), load_settings(Path("monitor.toml"))
        records = make_format(settings, transport).decode(transport.messages("churn")).records
        return result, records, describe_traffic(records, settings.fit_options, "churn", settings.input.classes)

    return run


@pytest.fixture
def reference(tmp_path):
    rows = [one["features"] | {"label": one["label"], "proba_leave": one["share"]} for one in predictions(60, 1)]
    (path := tmp_path / "reference.json").write_text(json.dumps(rows))
    return ["--reference", str(path)]


@pytest.mark.parametrize("name", LOGS)
def test_every_prediction_is_read_with_its_features_and_no_other(init, name):
    result, records, described = init(LOGS[name](ROWS), *NAMED * (name == "chat"))
    schema = described.roles.schema
    batch = batch_of_records(records, schema)
    assert (schema.names, batch.valid.all(), batch.predictions.tolist()) == (features_of(name), True, served(name))
    if name not in ONLY_A_CLASS:
        np.testing.assert_allclose(batch.confidence, [max(one["shares"].values()) for one in ROWS], atol=1e-3)
    if name != "chat":
        assert batch.texts[:, 0].tolist() == [one["features"]["plan"] for one in ROWS]
    assert records[0].id == "c0"
    assert {one.model_version for one in records} == {{"databricks": "4", "vertex": "4", "chat": "small-1"}.get(name)}
    assert "130 predictions, 130 valid" in result.stdout
    assert json.dumps(records[-1].id) in result.stdout.partition("One record")[2]


@pytest.mark.parametrize(
    ("write", "flags"),
    [
        (lambda one: {"input": json.dumps(one["features"]), "output": json.dumps(one["shares"])}, []),
        (lambda one: {"columns": FEATURES, "data": [[*one["features"].values()]], "class": [one["prediction"]]}, []),
        (lambda one: {"x": one["features"], "predictions": [one["prediction"]]}, []),
        (lambda one: {"instances": [one["features"]], "predictions": [[*one["shares"].values()]]}, NAMED),
        (
            lambda one: {"request": {"dataframe_records": [one["features"]]}, "response": [int(one["share"] > 0.5)]},
            NAMED,
        ),
    ],
)
def test_other_spellings_of_a_log(init, write, flags):
    _, records, described = init(list(map(write, ROWS)), *flags)
    schema = described.roles.schema
    assert (schema.names, batch_of_records(records, schema).predictions.tolist()) == (FEATURES, served(""))


def test_a_reference_names_the_places_of_csv_and_the_class_of_its_score(init, reference):
    result, records, _ = init(LOGS["sagemaker-csv"](ROWS), *reference)
    assert ("130 valid" in result.stdout, records[0].probabilities) == (True, ROWS[0]["share"])


def test_a_prediction_that_is_a_score_is_not_a_hundred_classes(init):
    _, _, described = init([one["features"] | {"prediction": one["share"]} for one in ROWS], *NAMED)
    assert (described.classes, described.roles.schema.names) == (sorted(CLASSES), FEATURES)


def test_refusals_are_counted_and_are_no_class(init, reference):
    log = LOGS["chat"](ROWS)
    for message in log[::10]:
        message["response"] = completion(None, refusal="I cannot help with that.")
    result, _, described = init(log, *NAMED)
    assert "13 answers are no class" in result.stderr
    assert (described.classes, described.roles.schema.outputs) == (sorted(CLASSES), "probabilities")


def sorted_scores(one):
    return {
        "features": one["features"],
        "prediction": one["prediction"],
        "scores": sorted(one["shares"].values())[::-1],
    }


@pytest.mark.parametrize(
    ("messages", "flags", "cause", "outlined"),
    [
        (
            [{"status": 200, "took": one["share"], "body": json.dumps(one["features"])} for one in ROWS],
            [],
            "no prediction",
            "JSON",
        ),
        (list(map(sorted_scores, ROWS)), [], "name their order", '"scores": an array of 2'),
        (LOGS["logits"](ROWS), ["--class", "leave", "--class", "stay"], "another order", '"logits"'),
        (LOGS["chat"](ROWS), ["--class", "a", "--class", "b"], "hardly any answer", '"choices"'),
        (LOGS["chat"](ROWS), [], "must be matched to classes", '"choices"'),
        (LOGS["azure-ml"](ROWS)[:1] * 5, [], "no request met its response", '"correlationid": text'),
        ([one | {"predictions": ["stay"] * 3} for one in LOGS["batched"](ROWS)], [], "3 answers", '"instances"'),
        (LOGS["mlflow"](ROWS), ["--layout", "vertex"], "cannot take null", '"dataframe_split"'),
    ],
)
def test_what_is_not_proved_is_not_written(init, messages, flags, cause, outlined):
    with pytest.raises(InputError, match=cause) as refusal:
        init(messages, *flags)
    assert outlined in str(refusal.value).partition("outline")[2]
    assert "basic" not in str(refusal.value)
    assert not Path("monitor.toml").exists()


def test_records_that_the_reference_could_not_judge_are_refused(init, reference):
    with pytest.raises(InputError, match="invalid for the reference, mostly as probabilities are missing"):
        init(LOGS["mlflow"](ROWS), *reference)


@pytest.mark.slow
def test_on_kafka_each_log_goes_through_init_and_run(kafka_broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address, monitors, topics = kafka_broker.bootstrap_servers, [], {}
    with closing(KafkaTransport(KafkaSettings(bootstrap_servers=address))) as transport:
        for name, write in LOGS.items():
            if name in ("sagemaker-base64", "logits", "pipeline"):  # each costs a fit, and differs only in decoding
                continue
            topic = topics[name] = kafka_broker.create_topic()
            send(transport, topic, write(ROWS))
            run_init("--out", f"{name}.toml", *NAMED * (name == "chat"), broker=address, topic=topic)
            written = tomllib.loads(Path(f"{name}.toml").read_text())
            written["topics"]["verdicts"] = f"{topic}.verdicts"
            monitors.append(written | {section: {"listen": "127.0.0.1:0"} for section in ("metrics", "api")})
        tap = Tap(transport, *(f"{topic}.verdicts" for topic in topics.values()))
        with Process(tmp_path, monitors, cwd=tmp_path) as process:
            process.wait(lambda: all(len(tap[f"{topic}.verdicts"]) >= len(ROWS) for topic in topics.values()), 400)
    for name, topic in topics.items():
        verdicts = tap.seen[f"{topic}.verdicts"]
        assert sorted(one["prediction"] for one in verdicts) == sorted(served(name)), name
        decisions = [one["decision"] for one in verdicts]
        assert set(decisions) <= {"review", "unreviewed", *["accept"] * (name not in ONLY_A_CLASS)}, name
        assert 0 < decisions.count("review") < len(ROWS) / 3, name
