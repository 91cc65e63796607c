"""Everything that a program can depend on, as lists of text, gathered from the running product."""

import inspect
import json
import tempfile
from pathlib import Path

import httpx
import typer
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import reference
from harness.monitors import InMemory
from harness.traffic import traffic, write_reference
from monitor.cli import app
from monitor.settings import Settings

ROUTES = {
    "api": [
        *("GET /", "GET /docs", "GET /openapi.json", "GET /review/queue", "POST /v1/score", "POST /sign-in"),
        *(f"POST /review/{action}" for action in ("next", "label", "skip", "undo", "model", "leave")),
    ],
    "metrics": ["GET /metrics", "GET /healthz", "GET /readyz"],
}


def surface() -> dict[str, list[str]]:
    found = {"python": _python(), "flags": _flags(typer.main.get_command(app)), "settings": _settings(Settings)}
    with tempfile.TemporaryDirectory() as scratch:
        found |= _of_the_service(Path(scratch))
    return {kind: sorted(set(entries)) for kind, entries in found.items()}


def _python():
    yield from reference.__all__
    calls = [reference.fit, reference.load, reference.measure, reference.RejectOption]
    for call in [*calls, reference.Snapshot.score, reference.Snapshot.save]:
        for at, (name, parameter) in enumerate(inspect.signature(call).parameters.items()):
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{at}: "
            default = "" if parameter.default is parameter.empty else f" = {parameter.default or None!r}"
            yield f"{call.__qualname__}({place}{name}{default})"
    yield from (f"Verdicts.{name}" for name in reference.Verdicts.__annotations__)


def _flags(command, path=""):
    for parameter in command.params:
        # A flag that can be repeated can also be given once.
        forms = [""] if getattr(parameter, "is_flag", False) else [" VALUE", *[" VALUE..."] * parameter.multiple]
        for flag in [*parameter.opts, *parameter.secondary_opts]:
            yield from (
                f"{path} {flag}{takes}".strip() if flag.startswith("-") else f"{path} ARGUMENT" for takes in forms
            )
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{path} {name}".strip())


def _settings(model, table=""):
    for key, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _settings(field.annotation, f"{table}{key}.")
        else:
            default = "required" if field.is_required() else json.dumps(field.default or None, default=str)
            yield f"{table}{key} = {default}"


def _of_the_service(folder):
    reference_settings = {"path": write_reference(folder / "reference.csv", rows=300)}
    policy, api = {"audit_rate": 0.5, "max_error": 0.3}, {"token": "sesame"}
    with InMemory(folder, reference=reference_settings, policy=policy, api=api).running() as run:
        records, labels = traffic(200, seed=1)
        records[0] |= {"features": list(records[0]["features"].values())}
        records[1]["features"]["x1"] = "high"
        for record in records:
            record |= {"context": "a note", "confidence": max(record["probabilities"].values())}
        records[0]["features"][0] = 1e6  # so that this array goes to review
        run.process([*records, b"not JSON"])
        run.send([{"id": name, "label": label} for name, label in list(labels.items())[:100]], run.topics.labels)
        drifted, labels = traffic(200, seed=2, prefix="drifted", shift=3)
        run.process(drifted)
        run.label(dict(list(labels.items())[:150]))
        run.wait(lambda: run.metric("corrected_error_ratio") is not None)
        run.wait(lambda: run.metric("refresh_success_timestamp_seconds"))
        addresses = {"api": run.service.api_address, "metrics": run.service.metrics_address}
        with httpx.Client(headers={"authorization": "Bearer sesame"}, trust_env=False, timeout=30) as client:
            page = client.get(f"http://{addresses['metrics']}/metrics").text
            routes = [
                f"{listener}: {route}"
                for listener, routes in ROUTES.items()
                for route in routes
                for method, path in [route.split()]
                if client.request(method, f"http://{addresses[listener]}{path}").status_code not in (404, 405)
            ]
        manifest = json.loads(next(folder.glob("state/snapshots/*/manifest.json")).read_text())
    topics = {"verdict": run.topics.verdicts, "review": run.topics.review, "dead letter": run.topics.dead_letter}
    return {
        "routes": routes,
        "messages": [f for name, topic in topics.items() for body in run.read(topic) for f in _fields(name, body)],
        "manifest": list(_fields("manifest", manifest)),
        "metrics": [
            f"{sample.name}{{{', '.join(sorted(sample.labels))}}} {family.type}"
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name.startswith("hardness_")
        ],
    }


def _fields(path, value):
    """Each field with its JSON type. Objects whose keys are the user's own are not entered."""
    kinds = {dict: "object", list: "array", str: "text", bool: "boolean", type(None): "null"}
    yield f"{path}: {kinds.get(type(value), 'number')}"
    if isinstance(value, dict) and not path.endswith(("review.features", ".probabilities", ".miss", ".per_class")):
        for name, inner in value.items():
            yield from _fields(f"{path}.{name}", inner)
    for inner in value if isinstance(value, list) and not path.endswith(".warnings") else ():
        yield from _fields(f"{path}[]", inner)
