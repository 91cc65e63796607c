"""KServe's own Python model server answers, and those very bodies go through /v1/events and Apache Kafka.

KServe needs an environment of its own (tests/kserve-requirements.txt). HARDNESS_TEST_KSERVE names its Python.
"""

import json
import os
import uuid
from contextlib import closing, nullcontext
from pathlib import Path

import httpx
import pytest

from harness.monitors import Tap, tables
from harness.pairs import TYPE, packed, tensor
from harness.polling import until
from harness.programs import unavailable
from harness.servers import running, said
from monitor.service.service import Service
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.kafka import KafkaTransport
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

pytestmark = pytest.mark.slow

# KServe publishes its scikit-learn and XGBoost servers only as images. Each is a model like this one.
SERVE = """
import json, kserve, numpy, pandas, uvicorn, xgboost
from kserve.utils.utils import get_predict_input, get_predict_response
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

X, y = make_classification(1000, 5, n_informative=3, flip_y=0.05, random_state=0)
X, names = X.round(3), numpy.array(["no", "yes"], object)
linear = LogisticRegression().fit(X[:300], names[y[:300]])
booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(X[:300], y[:300]), 20)
predicts = dict(
    classes=linear.predict, shares=linear.predict_proba, xgboost=lambda rows: booster.predict(xgboost.DMatrix(rows))
)

table = pandas.DataFrame(X).add_prefix("x").assign(label=names[y])
for name, yes in dict(shares=linear.predict_proba(X)[:, 1], xgboost=predicts["xgboost"](X).astype(float)).items():
    scored = table.assign(prediction=names[(yes > 0.5).astype(int)], proba_no=1 - yes, proba_yes=yes)
    scored[300:900].to_csv(f"{name}.csv", index=False)
    scored[900:].to_json(f"{name}.json", orient="records", double_precision=15)
table.assign(prediction=linear.predict(X))[300:900].to_csv("classes.csv", index=False)
table.assign(prediction=linear.predict(X))[900:].to_json("classes.json", orient="records")


class MonitorApp(kserve.Model):
    def __init__(self, name):
        super().__init__(name)
        self.ready = True

    def predict(self, payload, headers=None, response_headers=None):
        rows = numpy.array(get_predict_input(payload), float)
        return get_predict_response(payload, predicts[self.name](rows), self.name)


usual = uvicorn.Config  # KServe has no setting for its address, and would listen on all
uvicorn.Config = lambda app, **options: usual(app, **options | dict(host="127.0.0.1", port=0))
kserve.ModelServer(enable_grpc=False).start([MonitorApp(name) for name in predicts])
"""
NAMES = [f"x{at}" for at in range(5)]


@pytest.fixture(scope="module")
def kserve(tmp_path_factory):
    python = os.environ.get("HARDNESS_TEST_KSERVE") or unavailable("set HARDNESS_TEST_KSERVE to KServe's python")
    folder = tmp_path_factory.mktemp("kserve")
    with running([Path(python).absolute(), "-c", SERVE], folder, "log") as server:
        yield folder, said(server, folder / "log", r"running on (http://[\d.:]+) ")[1]


def calls(model, rows):
    """Each way in which a caller may ask: the path, the body and its headers."""
    matrix, v1, v2 = (
        [[row[name] for name in NAMES] for row in rows],
        f"/v1/models/{model}:predict",
        f"/v2/models/{model}/infer",
    )
    columns = {name: [row[name] for row in rows] for name in NAMES}
    table = [tensor(name, [len(rows)], values) for name, values in columns.items()]
    for path, body in [
        (v1, {"instances": matrix}),
        (v1, {"instances": [columns]}),
        (v2, {"inputs": [tensor("input-0", [len(rows), 5], matrix)]}),
        (v2, {"inputs": table, "parameters": {"content_type": "pd"}}),
    ]:
        yield path, json.dumps(body).encode(), {"content-type": "application/json"}
    raw = packed(matrix, "<f8")
    described = {"name": "x", "shape": [len(rows), 5], "datatype": "FP64", "parameters": {"binary_data_size": len(raw)}}
    head = json.dumps({"model_name": model, "inputs": [described], "parameters": {"binary_data_output": True}}).encode()
    yield (
        v2,
        head + raw,
        {"content-type": "application/octet-stream", "inference-header-content-length": str(len(head))},
    )


@pytest.mark.parametrize("model", ["classes", "shares", "xgboost"])
def test_kserves_bodies_get_the_verdicts_of_the_same_records_sent_plainly(kserve, kafka_broker, tmp_path, model):
    (folder, server), topic = kserve, kafka_broker.create_topic(partitions=3)
    options = {"format": "kserve", "classes": ["no", "yes"]}
    settings = Settings(**tables(tmp_path, kafka_broker.bootstrap_servers, topic, input=options))
    Store(settings.snapshots).publish(fit_table(read_table(folder / f"{model}.csv"), Options())[0])
    rows, sent = json.loads((folder / f"{model}.json").read_text()), {}

    with (
        closing(KafkaTransport(settings.kafka)) as transport,
        Service([settings], lambda _: nullcontext(transport), "worker") as service,
        httpx.Client(timeout=60, trust_env=False) as client,
    ):
        monitor = f"http://{service.api_address}"
        for part in [rows[:1], rows[1:3], rows[3:8], rows[8:]]:
            for path, body, headers in calls(model, part):
                reply, call = client.post(server + path, content=body, headers=headers), str(uuid.uuid4())
                assert reply.status_code == 200, reply.text
                for half, content in (("request", body), ("response", reply.content)):  # as KServe's logger does
                    event = {"ce-id": call, "ce-type": TYPE + half, "ce-specversion": "1.0", "ce-source": server}
                    logged = event | {"content-type": headers["content-type"]}
                    assert client.post(f"{monitor}/v1/events", content=content, headers=logged).status_code == 200
                sent |= {f"{call}:{at}" if part[1:] else call: row for at, row in enumerate(part)}

        tap = Tap(transport, settings.topics.verdicts, settings.topics.dead_letter)
        until(lambda: len(tap[settings.topics.verdicts]) >= len(sent) or tap[settings.topics.dead_letter])
        assert tap[settings.topics.dead_letter] == []
        assert all(transport.offset_ranges(topic).values())
        judged = {verdict["id"]: verdict for verdict in tap[settings.topics.verdicts]}
        plain = [
            {"features": {name: row[name] for name in NAMES}, "prediction": row["prediction"]}
            | ({"probabilities": {"no": row["proba_no"], "yes": row["proba_yes"]}} if "proba_no" in row else {})
            for row in sent.values()
        ]
        expected = client.post(f"{monitor}/v1/score", json=plain).json()

    assert [judged[name]["prediction"] for name in sent] == [row["prediction"] for row in sent.values()]
    assert [judged[name]["risk"] for name in sent] == pytest.approx([each["risk"] for each in expected], abs=1e-3)
    assert {(each["judges"], each["decision"]) for each in judged.values()} == {
        ("model", "accept"),
        ("model", "review"),
    }
