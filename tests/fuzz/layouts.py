"""A message in any layout, with any kind of answer. The first byte picks the settings."""

import json
from contextlib import suppress

import msgspec

from harness.platform_logs import CLASSES, LOGS, completion, predictions
from monitor.cli.init.layout import outline, platform_of, usual_places
from monitor.formats import Paths
from monitor.messages.batching import batch_of_records
from reference.core import Feature, InputError, Schema, parse_json
from reference.data.logs.files import LogRows
from reference.serving import PLATFORMS, Layout
from tests.fuzz._json_values import mutate  # noqa: F401

OWN = {"answer": {"answer": "y"}, "rows": {"rows": "x", "answer": "y"}}
KEYS = {name: {"layout": name} for name in PLATFORMS} | OWN
LAYOUTS = [Layout(**keys, classes=classes) for classes in (CLASSES, []) for keys in KEYS.values()]
READERS = list(map(Paths, LAYOUTS))
SCHEMA = Schema(
    features=(Feature(name="x", kind="number"),), positions=("x",), outputs="probabilities", classes=CLASSES
)
ANSWERS = [
    {"logits": [1.5, -2]},
    {"labels": CLASSES, "logprobs": [-0.5, -2]},
    [{"label": "stay", "score": 0.75}, {"label": "leave", "score": 0.25}],
    {"predicted_label": 1, "score": 0.75},
    completion('{"a": "stay"}', {'{"a":"': 1}, {"st": 0.5, "le": 0.25}, {"ay": 1}),
    {
        "choices": [
            {"text": "stay", "logprobs": {"tokens": ["stay"], "token_logprobs": [0], "top_logprobs": [{"l": -9}]}}
        ]
    },
    [{"token": "stay", "logprob": -0.5}],
    "0.25",
]


def seeds():
    rows = list(predictions(30))
    logs = [(name.removesuffix("-csv").removesuffix("-base64"), write(rows)) for name, write in LOGS.items()]
    found = [(name, log[2]) for name, log in logs if name in KEYS and name != "azure-ml"]
    found += [("azure-ml", dict(zip(("request", "response"), LOGS["azure-ml"](rows), strict=False)))]
    found += [("answer", {"features": [1], "y": answer}) for answer in ANSWERS]
    found += [("rows", {"id": [1, 2], "x": {"x": [1, 2]}, "y": [answer] * 2}) for answer in ANSWERS]
    return [bytes([list(KEYS).index(name)]) + json.dumps(message).encode() for name, message in found]


def run(data):
    document = parse_json(data[1:])
    outline(document), platform_of([document]), usual_places([document])
    layout, paths = LAYOUTS[at := sum(data[:1]) % len(LAYOUTS)], READERS[at]
    if type(document) is dict:
        with suppress(InputError):
            list(LogRows(lambda: iter([document] * 2), layout, "the file", ["x"], ()).parts(1))
    paths.own_id(document)
    records = paths.records(document, "default")
    msgspec.json.encode(records)  # as a review message will have to
    batch_of_records(records, SCHEMA)
