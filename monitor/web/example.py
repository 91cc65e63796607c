"""A record that a snapshot can score, made from its manifest alone, so that it shows no reference row."""

from typing import Any

from reference.serving import Manifest

_STAND_INS = {"number": 1, "text": "a category", "free_text": "Some text."}
_OUTPUTS = {
    "none": [],
    "prediction": ["prediction"],
    "confidence": ["prediction", "confidence"],
    "probabilities": ["prediction", "probabilities"],
}


def needs(manifest: Manifest) -> list[str]:
    """The fields that the snapshot expects in every record."""
    return ["features", *_OUTPUTS[manifest.inputs.outputs]]


def example_record(manifest: Manifest) -> dict[str, Any]:
    schema, classes = manifest.inputs, manifest.classes or ["a class"]
    features = {one.name: _STAND_INS.get(one.kind, [1] * one.width) for one in schema.features}
    shares = dict(zip(classes, (0.9, 0.1) if len(classes) > 1 else (1,), strict=False))
    fields = {"features": features, "prediction": classes[0], "confidence": 0.9, "probabilities": shares}
    record = {"id": "example-1"} | {name: fields[name] for name in needs(manifest)}
    if manifest.model_version is not None:
        record["model_version"] = manifest.model_version
    if amounts := {name: 100 for name in schema.amounts if name not in features}:
        record["context"] = amounts
    return record
