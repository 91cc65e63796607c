"""The same predictions as each platform logs them, and as language models answer."""

import base64
import json
import math

import numpy as np

FEATURES = ["tenure", "spend", "plan"]
CLASSES = ["stay", "leave"]


def predictions(count, seed=0):
    """In order of time. Customers return, so ids repeat."""
    rng = np.random.default_rng(seed)
    for at in range(count):
        features = {
            "tenure": int(rng.integers(1, 90)),
            "spend": round(float(rng.gamma(4, 12)), 2) + 0.001,
            "plan": str(rng.choice(["basic", "plus, yearly", "pro"])),
        }
        odds = (45 - features["tenure"]) / 14 + (features["spend"] - 48) / 30
        share = min(0.999, max(0.001, round(1 / (1 + math.exp(-odds)), 3))) + 0.0001
        yield {
            "id": f"c{at % (count - 20)}",
            "features": features,
            "prediction": CLASSES[share > 0.5],
            "share": share,
            "shares": {"stay": round(1 - share, 4), "leave": share},
            "label": CLASSES[int(odds + rng.logistic() > 0)],
            "at": 1_800_000_000 + 600 * at,
        }


def completion(text, *steps, refusal=None):
    """A chat API's response. Each step maps tokens to their chances, and its first token is the one written."""
    tops = [[{"token": token, "logprob": math.log(chance)} for token, chance in step.items()] for step in steps]
    logprobs = {"content": [top[0] | {"top_logprobs": top} for top in tops]} if steps else None
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return {"id": "chat-1", "model": "small-1", "choices": [{"index": 0, "message": message, "logprobs": logprobs}]}


def best_first(one):
    return sorted(one["shares"].items(), key=lambda pair: -pair[1])


def label_scores(one):
    return [{"label": name, "score": share} for name, share in best_first(one)]


def _each(write):
    return lambda rows: [write(one) for one in rows]


def _in_batches(write):
    def messages(rows):
        sizes = np.cumsum(np.resize([1, 1, 4, 2], len(rows)))
        return [write(list(batch)) for batch in np.split(np.array(rows), sizes[sizes < len(rows)])]

    return messages


def _flat(one, **more):
    return {"id": one["id"], **one["features"], "prediction": one["prediction"], **more}


def _of(batch, key):
    return [one[key] for one in batch]


def _sagemaker(request, response, name, encoding):
    def captured(mode, text):
        data = base64.b64encode(text.encode()).decode() if encoding == "BASE64" else text
        return {"observedContentType": "text/csv", "mode": mode, "data": data, "encoding": encoding}

    return {
        "captureData": {"endpointInput": captured("INPUT", request), "endpointOutput": captured("OUTPUT", response)},
        "eventMetadata": {"eventId": "made-up", "inferenceId": name, "inferenceTime": "2027-01-15T08:00:00Z"},
        "eventVersion": "0",
    }


def _sagemaker_csv(batch):
    lines = "".join('{tenure},{spend},"{plan}"\n'.format(**one["features"]) for one in batch)
    return _sagemaker(lines, "\n".join(map(str, _of(batch, "share"))), batch[0]["id"], "CSV")


def _sagemaker_base64(batch):
    bodies = {"instances": _of(batch, "features")}, {"predictions": _of(batch, "shares")}
    return _sagemaker(*map(json.dumps, bodies), batch[0]["id"], "BASE64")


def _split(batch):
    return {"dataframe_split": {"columns": FEATURES, "data": [list(one["features"].values()) for one in batch]}}


def _databricks(batch):
    request = _split(batch) if len(batch) > 1 else {"dataframe_records": _of(batch, "features")}
    return {
        "databricks_request_id": "made-up",
        "client_request_id": batch[0]["id"],
        "timestamp_ms": 1000 * batch[0]["at"],
        "status_code": 200,
        "execution_time_ms": 9 + batch[0]["at"] % 7,
        "request": json.dumps(request),
        "response": json.dumps({"predictions": _of(batch, "prediction")}),
        "request_metadata": {"model_name": "churn", "model_version": "4"},
    }


def _vertex(batch):
    return {
        "deployed_model_id": "4",
        "request_id": batch[0]["id"],
        "request_payload": [json.dumps(one["features"]) for one in batch],
        "response_payload": [json.dumps({"classes": CLASSES, "scores": [*one["shares"].values()]}) for one in batch],
    }


def _azure(rows):
    def pair(batch):
        outputs = [{"0": one["prediction"]} for one in batch]
        shared = {"specversion": "1.0", "correlationid": batch[0]["id"], "modelversion": "default"}
        halves = {"inputs": _of(batch, "features"), "outputs": outputs}.items()
        return [shared | {"type": f"azureml.inference.model_{half}", "data": data} for half, data in halves][
            :: 1 if len(batch) < 4 else -1
        ]

    return [message for both in _in_batches(pair)(rows) for message in both]


def _debezium(one):
    source = {"version": "3.1.0.Final", "connector": "mysql"}
    return {"before": None, "after": _flat(one, proba_leave=one["share"]), "source": source, "op": "c"}


def _chat(one):
    asked = "I am on {plan}, and have spent {spend} in {tenure} months".format(**one["features"])
    (first, best), (second, rest) = best_first(one)
    return {
        "id": one["id"],
        "request": {"messages": [{"role": "system", "content": "Stay or leave?"}, {"role": "user", "content": asked}]},
        "response": completion(f"{first.title()}.", {first.title(): best, f" {second}": rest}, {".": 0.9}),
    }


def _in_request(one, **more):
    return {"id": one["id"], "features": one["features"], **more}


LOGS = {
    "batched": _in_batches(
        lambda batch: {
            "id": batch[0]["id"],
            "instances": _of(batch, "features"),
            "predictions": _of(batch, "prediction"),
        }
    ),
    "best-first": _each(
        lambda one: _in_request(one, **dict(zip(("labels", "scores"), zip(*best_first(one), strict=True), strict=True)))
    ),
    "connect": _each(
        lambda one: {"schema": {"type": "struct"}, "payload": _flat(one, confidence=best_first(one)[0][1])}
    ),
    "debezium": _each(_debezium),
    "sagemaker-csv": _in_batches(_sagemaker_csv),
    "sagemaker-base64": _in_batches(_sagemaker_base64),
    "databricks": _in_batches(_databricks),
    "vertex": _in_batches(_vertex),
    "azure-ml": _azure,
    "mlflow": _in_batches(
        lambda batch: {
            "request_id": batch[0]["id"],
            "request": _split(batch),
            "response": {"predictions": _of(batch, "prediction")},
        }
    ),
    "class-map": _each(lambda one: {"id": one["id"], "request": one["features"], "response": one["shares"]}),
    "flat-columns": _each(
        lambda one: (
            _flat(one, latency_ms=one["at"] % 7, ts=one["at"] * 10**6)
            | {f"proba_{name}": share for name, share in one["shares"].items()}
        )
    ),
    "flat-score": _each(lambda one: _flat(one, score=one["share"])),
    "digits": _each(
        lambda one: _in_request(
            one, prediction=str(int(one["share"] > 0.5)), probabilities=dict(enumerate(one["shares"].values()))
        )
    ),
    "logits": _each(
        lambda one: _in_request(
            one, prediction=one["prediction"], logits=[3 + math.log(p) for p in one["shares"].values()]
        )
    ),
    "pipeline": _in_batches(
        lambda batch: {"id": batch[0]["id"], "inputs": _of(batch, "features"), "outputs": [*map(label_scores, batch)]}
    ),
    "chat": _each(_chat),
}
ONLY_A_CLASS = {"batched", "databricks", "azure-ml", "mlflow"}
NUMBERED_CLASSES = {"sagemaker-csv", "digits"}
