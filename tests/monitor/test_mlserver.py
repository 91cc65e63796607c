"""The monitor beside a real MLServer, joined to it by configuration alone.

MLServer needs an environment of its own (tests/mlserver-requirements.txt). HARDNESS_TEST_MLSERVER names its program.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from harness.pairs import half, oip
from harness.polling import until
from harness.servers import running, said
from monitor.settings import load_settings
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport

pytestmark = pytest.mark.skipif(
    not os.environ.get("HARDNESS_TEST_MLSERVER"), reason="set HARDNESS_TEST_MLSERVER to an mlserver program"
)

PROGRAM = Path(os.environ.get("HARDNESS_TEST_MLSERVER", "")).absolute()
SERVER = {"host": "127.0.0.1", "http_port": 0, "grpc_port": 0, "metrics_endpoint": None, "parallel_workers": 0}

# Run by MLServer's Python, whose scikit-learn has to load the model.
TRAIN = """
import json, joblib, pandas
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.utils import shuffle

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
model = LogisticRegression(C=0.001, max_iter=500).fit(X[:150], y[:150])
joblib.dump(model, "model.joblib")
held, traffic = slice(150, 1200), slice(1200, 1788)
reference = pandas.DataFrame(X[held]).add_prefix("pixel_").assign(label=y[held], prediction=model.predict(X[held]))
reference.join(pandas.DataFrame(model.predict_proba(X[held])).add_prefix("proba_")).to_csv("reference.csv", index=False)
sent = dict(features=X[traffic], label=y[traffic], served=model.predict(X[traffic]))
sent = {name: values.tolist() for name, values in dict(sent, shares=model.predict_proba(X[traffic])).items()}
json.dump([dict(zip(sent, row)) for row in zip(*sent.values())], open("traffic.json", "w"))
"""

# Keeps the bytes that go to the server and come back, as Seldon Core 2 does in its topics.
ASK_BY_GRPC = """
import json, sys, grpc, numpy
from mlserver.grpc.dataplane_pb2 import ModelInferRequest

X = numpy.array([row["features"] for row in json.load(open("traffic.json"))[:3]])
pixels = dict(name="pixels", shape=X.shape, datatype="FP32")
columns = [
    dict(name=f"pixel_{at}", shape=[3], datatype="INT64", contents=dict(int64_contents=column))
    for at, column in enumerate(X.T.astype(int).tolist())
]
ways = dict(
    typed=dict(inputs=[dict(pixels, contents=dict(fp32_contents=X.ravel()))]),
    raw=dict(inputs=[pixels], raw_input_contents=[X.astype("<f4").tobytes()]),
    columns=dict(inputs=columns, parameters=dict(content_type=dict(string_param="pd"))),
)
channel = grpc.insecure_channel(f"127.0.0.1:{sys.argv[1]}", [("grpc.enable_http_proxy", 0)])
infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
for way, fields in ways.items():
    outputs = [dict(name="predict"), dict(name="predict_proba")]
    asked = ModelInferRequest(model_name="digits", outputs=outputs, **fields).SerializeToString()
    open(f"{way}.in", "wb").write(asked)
    open(f"{way}.out", "wb").write(infer(asked, timeout=60, wait_for_ready=True))
"""

CONFIG = """
[kafka]
bootstrap_servers = "{servers}"
group_instance_id = "only"
[topics]
input = "{requests}"
responses = "{responses}"
verdicts = "{verdicts}"
[input]
format = "oip-v2"
classes = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
[reference]
path = "reference.csv"
[metrics]
listen = "127.0.0.1:0"
[api]
listen = "127.0.0.1:0"
"""


def inference_request(topic, key, rows):
    tensor = {"name": "pixels", "shape": [len(rows), 64], "datatype": "FP64", "data": [row["features"] for row in rows]}
    body = {"inputs": [tensor], "outputs": [{"name": "predict"}, {"name": "predict_proba"}]}
    return Outgoing(topic, key.encode(), json.dumps(body).encode(), (("mlserver-model", b"digits"),))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlserver")
    subprocess.run([PROGRAM.with_name("python"), "-c", TRAIN], cwd=folder, check=True)
    model = {"name": "digits", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    return folder


@pytest.mark.slow
def test_the_protobuf_of_mlservers_grpc_endpoint_is_read(trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "settings.json").write_text(json.dumps(SERVER | {"grpc_port": port}))
    with running([PROGRAM, "start", "."], tmp_path, "mlserver.log") as mlserver:
        said(mlserver, tmp_path / "mlserver.log", "Loaded model 'digits'")
        subprocess.run([PROGRAM.with_name("python"), "-c", ASK_BY_GRPC, str(port)], cwd=tmp_path, check=True)

    rows = json.loads((tmp_path / "traffic.json").read_text())[:3]
    for way in ("typed", "raw", "columns"):
        halves = [half(topic, (tmp_path / f"{way}.{topic}").read_bytes(), key=b"k") for topic in ("in", "out")]
        decoded = oip(classes=list(range(10))).decode(halves)
        assert [record.id for record in decoded.records] == ["k:0", "k:1", "k:2"], decoded.unreadable
        for record, row in zip(decoded.records, rows, strict=True):
            columns = {f"pixel_{at}": value for at, value in enumerate(row["features"])}
            assert record.features == (columns if way == "columns" else row["features"])
            assert record.prediction == row["served"]
            assert list(record.probabilities.values()) == pytest.approx(row["shares"], abs=1e-5)


@pytest.mark.slow
def test_mlserver_traffic_is_judged_and_a_restart_between_request_and_response_loses_nothing(
    kafka_broker, trained, tmp_path
):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    requests, responses, verdicts = (kafka_broker.create_topic(partitions=2) for _ in range(3))
    server = SERVER | {"kafka_enabled": True, "kafka_servers": kafka_broker.bootstrap_servers}
    server |= {"kafka_topic_input": requests, "kafka_topic_output": responses}
    (tmp_path / "settings.json").write_text(json.dumps(server))
    (tmp_path / "monitor.toml").write_text(
        CONFIG.format(servers=kafka_broker.bootstrap_servers, requests=requests, responses=responses, verdicts=verdicts)
    )
    settings = load_settings(tmp_path / "monitor.toml")
    run = [Path(sys.executable).with_name("hardness-monitor"), "run", "--config", "monitor.toml"]

    traffic = json.loads((tmp_path / "traffic.json").read_text())
    sent = [inference_request(requests, f"r{n}", traffic[3 * n : 3 * n + 3]) for n in range(len(traffic) // 3)]
    rows = {f"r{n // 3}:{n % 3}": row for n, row in enumerate(traffic)}

    with (
        contextlib.closing(KafkaTransport(settings.kafka)) as transport,
        running([PROGRAM, "start", "."], tmp_path, "mlserver.log") as mlserver,
    ):
        outputs = [verdicts, settings.topics.review, settings.topics.dead_letter]
        transport.ensure_topics(outputs, create=True)
        sink, reader = transport.sink(), transport.reader([responses, *outputs], {})
        seen = {topic: {} for topic in [responses, *outputs]}

        def await_output(process, condition):
            def arrived():
                assert process.poll() is None
                for message in reader.poll(0.2):
                    seen[message.topic][message.key.decode()] = json.loads(message.value)
                return condition()

            until(arrived, seconds=120)

        # MLServer reads from the end of its topic, so it never answers what was sent before it was ready.
        await_output(mlserver, lambda: "Reading messages from consumer" in (tmp_path / "mlserver.log").read_text())
        await_output(
            mlserver,
            lambda: (
                sink.deliver([inference_request(requests, f"hello-{uuid.uuid4()}", traffic[:1])])
                or all(transport.offset_ranges(responses).values())
            ),
        )

        with running(run, tmp_path, "monitor.log") as monitor:
            assert sink.deliver(sent[:100]) == []
            await_output(monitor, lambda: len(seen[verdicts].keys() & rows.keys()) == 300)

            mlserver.send_signal(signal.SIGSTOP)
            # The dead letters of these marks prove that the monitor has read the requests before them.
            marks = [Outgoing(requests, b"mark", b"not JSON", partition=number) for number in (0, 1)]
            assert sink.deliver(sent[100:] + marks) == []
            await_output(monitor, lambda: len(seen[settings.topics.dead_letter]) == 2)
            monitor.terminate()  # unlike a crash, this stores every offset that the monitor takes to be finished
            assert monitor.wait(60) == 0
        assert "r100" not in seen[responses]

        mlserver.send_signal(signal.SIGCONT)
        with running(run, tmp_path, "monitor.log") as monitor:
            await_output(monitor, lambda: seen[verdicts].keys() >= rows.keys())
            doubted = {key for key in rows if seen[verdicts][key]["decision"] == "review"}
            await_output(monitor, lambda: seen[settings.topics.review].keys() >= doubted)

    judged = seen[verdicts]
    assert {key: judged[key]["prediction"] for key in rows} == {key: str(row["served"]) for key, row in rows.items()}
    assert {(judged[key]["judges"], judged[key]["decision"]) for key in rows} == {
        ("model", "accept"),
        ("model", "review"),
    }
    assert len(seen[settings.topics.dead_letter]) == 2
    wrong = {key for key, row in rows.items() if row["served"] != row["label"]}
    assert len(wrong & doubted) / len(doubted) > 2 * len(wrong - doubted) / (len(rows) - len(doubted))
