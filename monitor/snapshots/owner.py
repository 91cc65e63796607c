"""Which monitor a state folder, a snapshot store or a history belongs to. One without a note is anyone's to take."""

import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from monitor.settings import Settings, load_settings
from monitor.snapshots.files import Files, open_files
from reference.core import InputError, quoted

log = logging.getLogger(__name__)

NOTE = "monitor.json"


class _Owner(BaseModel):
    format: int = 1
    monitor: str


def owner_of(files: Files) -> str | None:
    content = files.read(NOTE)
    try:
        return None if content is None else _Owner.model_validate_json(content).monitor
    except ValidationError:
        raise InputError(f"{NOTE} in {files} is damaged. Delete it, and the next start writes it again.") from None


def check_owner(files: Files, monitor: str, setting: str) -> bool:
    """Raises if it is a stranger's. False if it is nobody's yet."""
    if (owner := owner_of(files)) not in (None, monitor):
        raise InputError(
            f"{files} belongs to the monitor {quoted(owner)}, and this one is {quoted(monitor)}. Give this one its own "
            f"{setting}. If it is the same monitor under a new name, delete {NOTE} there."
        )
    return owner is not None


def claim(files: Files, monitor: str, setting: str) -> None:
    if not check_owner(files, monitor, setting):
        files.write(NOTE, _Owner(monitor=monitor).model_dump_json().encode() + b"\n")


def claim_places(settings: Settings, *, writes_store: bool) -> None:
    """Nothing is taken until none is a stranger's. A place that cannot be reached or written is left as it is."""
    for setting, files in _check_places(settings).items():
        try:
            if writes_store or setting != "snapshots.url":
                claim(files, settings.name, setting)
        except OSError as error:
            log.info("%s cannot be marked as this monitor's: %s", setting, error)


def own_settings(config: Path | None) -> Settings:
    """For a command, which must not read or change what is another monitor's."""
    _check_places(settings := load_settings(config))
    return settings


def _check_places(settings: Settings) -> dict[str, Files]:
    """Returns those that could be read."""
    places: dict[str, tuple[str, dict[str, Any]]] = {"state.path": (str(settings.state.path), {})}
    for setting, section in (("snapshots.url", settings.snapshots), ("history.url", settings.history)):
        places |= {setting: (section.url, section.storage_options)} if section.url else {}
    reached = {}
    for setting, (url, options) in places.items():
        try:
            check_owner(files := open_files(url, options, setting), settings.name, setting)
        except OSError:
            continue  # whatever uses it next says so
        reached[setting] = files
    return reached
