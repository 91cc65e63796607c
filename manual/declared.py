"""What the code declares about its settings, commands, metrics, alerts, messages, routes and limits."""

import ast
import functools
import importlib
import inspect
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec
import typer
import yaml
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from monitor.cli import app
from monitor.service.service import Monitor, Service
from monitor.settings import Settings
from monitor.transport.memory import MemoryTransport
from monitor.web.rights import ROUTES
from reference.core import Flag

ROOT = Path(__file__).parents[1]


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and name, the strings that follow a module's assignments. Python does not keep them."""
    tree, found = ast.parse(inspect.getsource(importlib.import_module(module))), {}
    for owner, body in [("", tree.body), *((one.name, one.body) for one in tree.body if isinstance(one, ast.ClassDef))]:
        for pair in itertools.pairwise(body):
            match pair:
                case (
                    ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                    ast.Expr(ast.Constant(str(text))),
                ):
                    found[owner, name] = " ".join(text.split())
    return found


class Key(NamedTuple):
    name: str
    default: str
    meaning: str


class Table(NamedTuple):
    name: str
    about: str
    keys: list[Key]


def settings() -> Iterator[Table]:
    """Defaults are read from real settings, since some derive from others."""
    given: dict[str, Any] = {
        "kafka": {"bootstrap_servers": "kafka:9092"},
        "topics": {"input": "NAME"},
        "history": {"keep_days": 1},
        "cases": {"deadline_seconds": 1},
    }

    def tables(section: BaseModel, table: str) -> Iterator[Table]:
        kind, keys, inner = type(section), [], list[Table]()
        # A section's own keys are its main ones, so they come before those that it shares with the flags.
        for name, field in sorted(kind.model_fields.items(), key=lambda pair: not _is_described_in(kind, pair[0])):
            value, path = getattr(section, name), f"{table}.{name}".lstrip(".")
            if isinstance(value, BaseModel):
                inner += tables(value, path)
                continue
            if not (meaning := _meaning(kind, name)):
                raise ValueError(f"The setting {path} needs a docstring.")
            if choices := _choices(field.annotation):
                meaning += f" One of {', '.join(f'`{json.dumps(choice)}`' for choice in choices)}."
            meaning += " List any number of them." * (get_origin(field.annotation) is tuple)
            value = field.default if name in given.get(table, ()) else value
            keys.append(Key(name, "required" if field.is_required() else _as_toml(value), meaning))
        yield Table(table, " ".join((kind.__doc__ or "").split()) if table else "", keys)
        yield from inner

    return tables(Settings(**given), "")


def _is_described_in(kind: type, name: str) -> bool:
    return (kind.__name__, name) in _docstrings(kind.__module__)


def _meaning(kind: type[BaseModel], name: str) -> str:
    """The help of its flag if it has one, and then its docstring. A base class may hold either."""
    models = [base for base in kind.__mro__ if issubclass(base, BaseModel) and name in base.model_fields]
    helps = [part.help for base in models for part in base.model_fields[name].metadata if isinstance(part, Flag)]
    notes = [text for base in models if (text := _docstrings(base.__module__).get((base.__name__, name)))]
    return " ".join(helps[:1] + notes[:1])


def _choices(kind: Any) -> tuple[str, ...]:
    if get_origin(kind) is Literal:
        return get_args(kind)
    return _choices(get_args(kind)[0]) if type(None) in get_args(kind) else ()


def _as_toml(value: Any) -> str:
    return "" if value in (None, "") else f"`{json.dumps(value, default=str)}`"


class Parameter(NamedTuple):
    name: str
    form: str  # as it is typed, with its value
    default: str
    meaning: str


class Command(NamedTuple):
    name: str
    usage: str
    about: str
    parameters: list[Parameter]


def commands() -> tuple[list[Command], list[Parameter]]:
    """With the flags that several of them share."""

    def walk(command: Any, name: str) -> Iterator[Command]:
        for own, inner in getattr(command, "commands", {}).items():
            yield from walk(inner, f"{name} {own}".strip())
        if not hasattr(command, "commands"):
            needed = [_parameter(one).form for one in command.params if one.required or _is_argument(one)]
            usage = " ".join(["hardness-monitor", name, *needed])
            yield Command(name, usage, " ".join(command.help.split()), list(map(_parameter, command.params)))

    found = list(walk(typer.main.get_command(app), ""))
    uses = Counter(one for command in found for one in command.parameters if one.name.startswith("--"))
    return found, sorted(one for one, count in uses.items() if count > 2)


def _is_argument(parameter: Any) -> bool:
    return not parameter.opts[0].startswith("-")


def _parameter(one: Any) -> Parameter:
    value = one.metavar or "VALUE"
    name = value if _is_argument(one) else one.opts[0]
    if not one.help:
        raise ValueError(f"{name} needs a help text.")
    if _is_argument(one):
        return Parameter(name, name, "", one.help)
    if one.is_flag:
        return Parameter(name, ", ".join([*one.opts, *one.secondary_opts]), "on" * one.default, one.help)
    default = "" if one.default is None else f"`{one.default}`"
    return Parameter(name, f"{name} {value}", "required" if one.required else default, one.help)


class Series(NamedTuple):
    name: str
    kind: str
    meaning: str


class Offered(NamedTuple):
    series: set[Series]
    paths: dict[str, Any]  # of its OpenAPI document


def offered(role: Literal["worker", "curator"]) -> Offered:
    """By a monitor in one role, which is wired up and never started."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        tables: dict[str, Any] = {
            "kafka": {"bootstrap_servers": "memory:0"},
            "topics": {"input": "loans"},
            "input": {"format": "kserve"},
            "state": {"path": folder},
            "cases": {"deadline_seconds": 1},
        }
        (monitor,) = Service([Settings(**tables)], lambda _: nullcontext(MemoryTransport()), role).monitors
        for runner in monitor.runners:
            stack.callback(runner.close)
            runner.open()
        attempts = [runner.attempt for runner in monitor.runners if runner.attempt]
        routes = [route for attempt in attempts for router in attempt.routers for route in router.routes]
        return Offered(set(_series(monitor)), get_openapi(title="API", version="1", routes=routes)["paths"])


def _series(monitor: Monitor) -> Iterator[Series]:
    for registry in monitor.registries():
        for family in registry.prometheus.collect():
            name = family.name + "_total" * (family.type == "counter")
            labels = ", ".join(registry.labels[family.name])
            yield Series(f"{name}{{{labels}}}" if labels else name, family.type, family.documentation)


def routes_by_roles() -> dict[frozenset[str], list[str]]:
    """Without the review page's own requests, and the routes that stand in for a role that is down."""
    found: dict[frozenset[str], list[str]] = {}
    for route, roles in ROUTES.items():
        if not route.startswith("/review/") and "{down" not in route:
            found.setdefault(roles, []).append(route.replace(":path", ""))
    return found


def alerts() -> list[dict[str, Any]]:
    groups = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text(encoding="utf-8"))["groups"]
    return [rule for group in groups for rule in group["rules"]]


def silencers(rule: Mapping[str, Any]) -> list[str]:
    """The alerts that its expression gives way to, without their prefix."""
    return [
        name for names in re.findall(r'alertname=~?"Hardness\(?([\w|]+)', rule["expr"]) for name in names.split("|")
    ]


def fields(kind: type, beyond: type | None = None) -> dict[str, dict[str, Any]]:
    """The JSON Schema of each field of a message, but for those that it has from the message `beyond`."""
    if issubclass(kind, BaseModel):
        return dict(kind.model_json_schema()["properties"])
    own = msgspec.json.schema_components([kind])[1][kind.__name__]["properties"]
    return {name: field for name, field in own.items() if not (beyond and name in fields(beyond))}


class Limit(NamedTuple):
    what: str
    value: int
    past_it: str


def limits(*packages: str) -> Iterator[Limit]:
    """In the modules whose names begin so, each constant whose docstring says what happens past it."""
    for package in packages:
        base = ROOT.joinpath(*package.split("."))
        for path in sorted(base.rglob("*.py")) or [base.with_suffix(".py")]:
            if "Past it:" not in path.read_text(encoding="utf-8"):
                continue
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            for (_, name), text in _docstrings(module).items():
                what, _, past_it = text.partition(". Past it: ")
                if past_it:
                    yield Limit(what, constant(module, name), past_it[0].upper() + past_it[1:])


def constant(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)
