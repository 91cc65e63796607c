"""A request and its response, in any of the protocols. The first byte picks the settings, and BREAK parts the two."""

import json

import msgspec

from harness.pairs import binary_body, field, half, packed, proto_tensor, tensor
from monitor.formats.oip import OipFormat
from monitor.settings import InputSettings
from reference import InputError
from tests.fuzz._json_values import mutate  # noqa: F401

BREAK = b"\xfe\xfe"
SETTINGS = [
    InputSettings(format="kserve", **options)
    for options in ({"classes": ["no", "yes"]}, {}, {"classes": [0, 1, 2]}, {"probabilities": "predict"})
]


def seeds():
    rows, scores = [[1.5, 2], [3, None]], [[0.25, 0.75], [0.5, 0.5]]
    columns = [tensor("age", [2], [41, 20]), tensor("job", [2, 1], ["a", "b"], "BYTES")]
    answers = [tensor("predict", [2], ["no", "yes"]), tensor("predict_proba", [2, 2], scores)]
    pairs = [
        ({"inputs": [tensor("x", [2, 2], rows)]}, {"model_version": "1", "outputs": answers}),
        (
            {"inputs": columns, "parameters": {"content_type": "pd"}},
            {"outputs": [tensor("output-0", [-1], [0.1, 1.0])]},
        ),
        ({"inputs": columns}, {"outputs": [tensor(name, [2], [0.5, 0.5]) for name in ("no", "yes", "confidence")]}),
        ({"instances": rows}, {"predictions": scores}),
        ({"instances": [{"age": [41, 20]}]}, {"predictions": [{"no": 0.5, "yes": 0.5}] * 2}),
        ({"instances": [[{"age": 41}], "text"]}, {"predictions": [0.25, 0.75]}),
        (
            binary_body("inputs", "x", "FP16", [1, 2], packed([1, 2], "<f2")),
            binary_body("outputs", "output-0", "BYTES", [1], packed([2], "<u4") + b"no"),
        ),
        (
            field(3, "id") + proto_tensor("x", "INT8", [1, 2]) + field(7, b"\1\2"),
            proto_tensor("predict", "FP32", [1, 2], field(6, packed([0.25, 0.75], "<f4"))),
        ),
        (
            field(4, field(1, "content_type") + field(2, field(3, "pd")))
            + proto_tensor("a", "BYTES", [1], field(8, "b")),
            field(2, "v2") + proto_tensor("y", "BF16", [1]) + field(6, b"\0\x3f"),
        ),
    ]
    for pair in pairs:
        yield b"\0" + BREAK.join(body if isinstance(body, bytes) else json.dumps(body).encode() for body in pair)


def run(data):
    request, _, response = data[1:].partition(BREAK)
    reader = OipFormat(SETTINGS[sum(data[:1]) % len(SETTINGS)], "in", "out", 1)
    decoded = reader.decode([half("in", request, key=b"a"), half("out", response, key=b"a")])
    assert not (decoded.records and decoded.unreadable)
    for record in decoded.records:  # what a review message will have to carry
        msgspec.json.encode([record.id, record.features, record.prediction, record.probabilities, record.confidence])
    if decoded.unreadable:
        raise InputError(str(decoded.unreadable[0].error))
