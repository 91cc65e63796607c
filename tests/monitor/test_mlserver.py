"""The monitor beside a real MLServer, joined to it by configuration alone.

MLServer needs an environment of its own (tests/mlserver-requirements.txt). HARDNESS_TEST_MLSERVER names its program.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from monitor.settings import load_settings
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from tests.polling import until

pytestmark = pytest.mark.skipif(
    not os.environ.get("HARDNESS_TEST_MLSERVER"), reason="set HARDNESS_TEST_MLSERVER to an mlserver program"
)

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
rows = zip(X[traffic].tolist(), y[traffic].tolist(), model.predict(X[traffic]).tolist())
json.dump([dict(features=row, label=label, served=served) for row, label, served in rows], open("traffic.json", "w"))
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


def inference_request(topic, key, rows):
    tensor = {"name": "pixels", "shape": [len(rows), 64], "datatype": "FP64", "data": [row["features"] for row in rows]}
    body = {"inputs": [tensor], "outputs": [{"name": "predict"}, {"name": "predict_proba"}]}
    return Outgoing(topic, key.encode(), json.dumps(body).encode(), (("mlserver-model", b"digits"),))


def test_mlserver_traffic_is_judged_and_a_restart_between_request_and_response_loses_nothing(kafka_broker, tmp_path):
    program = Path(os.environ["HARDNESS_TEST_MLSERVER"]).absolute()
    subprocess.run([program.with_name("python"), "-c", TRAIN], cwd=tmp_path, check=True)
    requests, responses, verdicts = (kafka_broker.create_topic(partitions=2) for _ in range(3))
    server = {"host": "127.0.0.1", "http_port": 0, "grpc_port": 0, "metrics_endpoint": None, "parallel_workers": 0}
    server |= {"kafka_enabled": True, "kafka_servers": kafka_broker.bootstrap_servers}
    server |= {"kafka_topic_input": requests, "kafka_topic_output": responses}
    model = {"name": "digits", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (tmp_path / "settings.json").write_text(json.dumps(server))
    (tmp_path / "model-settings.json").write_text(json.dumps(model))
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
        running([program, "start", "."], tmp_path, "mlserver.log") as mlserver,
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
