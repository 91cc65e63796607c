"""/docs and /openapi.json. /v1/score is only described here: the route uses the stream's own, faster checks."""

import copy
import json
import shlex
from collections.abc import Callable
from typing import Any

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from monitor.messages.parsing import MAX_ROWS_PER_MESSAGE
from monitor.messages.verdict import OPTIONAL, Verdict
from monitor.web.pages import page
from reference.serving import Manifest, Snapshot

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


class Record(BaseModel):
    id: str | None = Field(
        None,
        description="Text or a number that names the prediction, so that a label can find it. It may repeat. "
        'The ids `12`, `12.0` and `"12"` are one.',
    )
    features: dict[str, Any] | list[Any] = Field(description="By name, or an array in the reference's column order.")
    prediction: str | float | bool | None = Field(None, description="The class that the model served.")
    probabilities: dict[str, float] | float | None = Field(
        None, description="By class, for all or only the best ones; or, with two classes, the positive one's alone."
    )
    confidence: float | None = Field(None, description="In place of `probabilities`: that of the served class.")
    model_version: str | None = Field(None, description="The version of the model that served it.")
    context: Any = Field(
        None,
        description="Any JSON. Reviewers see it, and it is never scored. It may hold an amount that scales a cost.",
    )
    deadline: str | None = Field(None, description="With cases: when the fallback is due, in RFC 3339.")


def _verdict_schema() -> dict[str, Any]:
    """Its defaults are for reading older messages. A reply has every field that is not optional."""
    schemas = msgspec.json.schema_components([Verdict])[1]
    schema = schemas["Verdict"]
    schema["properties"]["decided"] = schemas["Decision"] | {
        "description": schema["properties"]["decided"]["description"]
    }
    fields = {
        name: {key: part for key, part in field.items() if key != "default"}
        for name, field in schema["properties"].items()
    }
    return {
        "title": "Verdict",
        "type": "object",
        "properties": fields,
        "required": [n for n in fields if n not in OPTIONAL or n == "digest"],
    }


def _one_or_many(one: dict[str, Any]) -> dict[str, Any]:
    return {
        "application/json": {
            "schema": {"oneOf": [one, {"type": "array", "items": one, "maxItems": MAX_ROWS_PER_MESSAGE}]}
        }
    }


SCORE_OPERATION = {
    "requestBody": {"required": True, "content": _one_or_many(Record.model_json_schema())},
    "responses": {
        "200": {
            "description": "A verdict for each record, in order. One that is `invalid` does not spoil the others.",
            "content": _one_or_many(_verdict_schema()),
        },
        "400": {"description": "The body is not JSON, or is nested too deeply."},
        "401": {"description": "The token is missing or wrong."},
        "403": {
            "description": "The token's role may not score, or the request came from another site's page or, "
            "without a token, by a host name that is not local."
        },
        "413": {"description": "Too many bytes or records."},
        "422": {"description": "Something in the body is not a record. Nothing was scored."},
        "429": {"description": "Too many different wrong tokens came from this address. See `Retry-After`."},
        "503": {"description": "No snapshot is loaded, the worker is down, or Kafka did not acknowledge. Ask again."},
    },
}


def documentation_router(app: FastAPI, current: Callable[[], Snapshot | None]) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/openapi.json")
    def openapi(request: Request) -> Response:
        document = copy.deepcopy(app.openapi())
        document.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}] if request.scope["site"]["has_token"] else [{}, {"token": []}]
        if prefix := request.scope["root_path"]:
            document["servers"] = [{"url": prefix}]
        if (snapshot := current()) and (score := document["paths"].get("/v1/score")):
            score["post"]["requestBody"]["content"]["application/json"]["example"] = example_record(snapshot.manifest)
        return JSONResponse(document)

    @router.get("/docs")
    def docs(request: Request) -> Response:
        values: dict[str, Any] = {"paths": app.openapi()["paths"]}
        if snapshot := current():
            manifest = snapshot.manifest
            values |= {"manifest": manifest, "needs": needs(manifest), "curl": _curl(request, example_record(manifest))}
        return page("docs", request, **values)

    return router


def _curl(request: Request, record: dict[str, Any]) -> str:
    url = shlex.quote(f"http://{request.url.netloc}{request.scope['root_path']}/v1/score")
    token = ' -H "Authorization: Bearer $TOKEN"' if request.scope["site"]["has_token"] else ""
    fields = ",\n".join(f'  "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in record.items())
    body = shlex.quote(f"{{\n{fields}\n}}")
    return f"curl {url}{token} -d {body}"
