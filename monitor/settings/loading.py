"""Reading settings from the file and the environment, and saying what is wrong with them."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource

from monitor.settings.root import Settings
from reference.core.errors import InputError, quoted


def load_settings(path: Path | None) -> Settings:
    """Errors name the key and never show a value, which could be a secret."""
    # With these tables present, an error names the missing key rather than its section.
    tables = _merged({"kafka": {}, "topics": {}}, _read_file(path) if path else {})
    tables = _merged(tables, _known(EnvSettingsSource(Settings)(), Settings))
    # Checked here because BaseSettings takes keywords such as _env_file as instructions.
    problems = [_unknown((key,)) for key in tables if key not in Settings.model_fields]
    if not problems:
        try:
            return Settings(**tables)
        except ValidationError as error:
            problems = [_describe(details) for details in error.errors()]
    where = f"{path} and the environment" if path else "the environment"
    raise InputError("\n  ".join([f"The settings from {where} cannot be used:", *problems]))


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


def _section(model: type[BaseModel], key: str) -> type[BaseModel] | None:
    kind = model.model_fields[key].annotation
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _known(values: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Without the variables that name no setting: Kubernetes injects some with our prefix."""
    known = {}
    for key, value in values.items():
        if key in model.model_fields:
            section = _section(model, key)
            known[key] = _known(value, section) if section and isinstance(value, dict) else value
    return known


def _describe(details: ErrorDetails) -> str:
    location = tuple(map(str, details["loc"]))
    key = ".".join(location)
    if details["type"] == "extra_forbidden":
        return _unknown(location)
    if details["type"] == "missing":
        return f"{key} is required: set it in the file, or as HARDNESS_{'__'.join(location).upper()}"
    if details["type"] == "model_type":
        return f"{key} must be a table: [{key}]"
    message = details["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _unknown(location: tuple[str, ...]) -> str:
    model: type[BaseModel] = Settings
    for key in location[:-1]:
        model = _section(model, key) or model
    name = quoted(".".join(location))
    if location[:-1] in (("kafka", "consumer"), ("kafka", "producer")):
        return f"{name} is not among the client options that are safe to change: {', '.join(model.model_fields)}"
    close = difflib.get_close_matches(location[-1], model.model_fields, n=1)
    return f"{name} is not a setting" + (f"; did you mean {close[0]}?" if close else "")
