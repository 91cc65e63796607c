"""What the monitors of one process share, and what they may not."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import SecretStr

from monitor.labels.sqlite import FILE
from monitor.settings import ApiSettings, MetricsSettings, Settings, load_settings
from monitor.settings.fields import Listen, kafka_name
from monitor.settings.loading import own_folder
from monitor.snapshots.files import open_files
from monitor.snapshots.owner import owner_of
from monitor.web.api import RESERVED_NAMES
from reference.core import InputError, quoted

log = logging.getLogger(__name__)


def load_together(paths: Sequence[Path]) -> list[Settings]:
    """Of several monitors, each that names no `state.path` gets a folder of its own within the default one."""
    if len(paths) < 2:
        return [load_settings(paths[0] if paths else None)]
    for settings in _checked_names([load_settings(path) for path in paths]):
        if "path" not in settings.state.model_fields_set:
            owner = owner_of(open_files(str(settings.state.path), {}))
            if owner is None and (settings.state.path / FILE).exists():
                raise InputError(
                    f"{settings.state.path} holds a monitor's labels, and does not say whose. Run that monitor alone "
                    "once, or give each monitor its state.path."
                )
            if owner != settings.name:
                own_folder(settings.name).mkdir(0o700, parents=True, exist_ok=True)
    return [load_settings(path) for path in paths]


def shared_listeners(monitors: Sequence[Settings]) -> tuple[MetricsSettings, ApiSettings]:
    """The first address that is set counts, and a token that any monitor has guards them all."""
    if len(monitors) == 1:
        return monitors[0].metrics, monitors[0].api
    _check_apart(_checked_names(monitors))
    with_roles = [one.api for one in monitors if any(dict(one.api.tokens).values())] or [monitors[0].api]
    if any((one.tokens, one.groups) != (with_roles[0].tokens, with_roles[0].groups) for one in with_roles):
        raise InputError("The monitors of one process share one sign-in. Give them the same api.tokens and api.groups.")
    if with_roles[0].groups and not all(one.api.reviewer_header for one in monitors):
        raise InputError("The monitors of one process share one sign-in. Give each of them api.reviewer_header.")
    api: dict[str, object] = {"listen": _listen([one.api for one in monitors], "api")}
    api |= {name: _token(monitors, name) for name in ("token", "events_token")}
    api |= {name: getattr(with_roles[0], name) for name in ("tokens", "groups")}
    metrics = {"listen": _listen([one.metrics for one in monitors], "metrics")}
    return monitors[0].metrics.model_copy(update=metrics), monitors[0].api.model_copy(update=api)


def _token(monitors: Sequence[Settings], name: str) -> SecretStr | None:
    given: set[SecretStr] = {token for one in monitors if (token := getattr(one.api, name))}
    if len(given) > 1:
        raise InputError(f"The monitors of one process share one sign-in. Give them the same api.{name}.")
    return next(iter(given), None)


def _listen(sections: Sequence[MetricsSettings | ApiSettings], name: str) -> Listen:
    given = [one.listen for one in sections if "listen" in one.model_fields_set] or [sections[0].listen]
    if len(set(given)) > 1:
        log.warning("One process has one %s.listen, so all its monitors are at %s.", name, given[0])
    return given[0]


def _checked_names(monitors: Sequence[Settings]) -> Sequence[Settings]:
    names = [one.name for one in monitors]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two monitors are called {quoted(name)}. Give each its own name.")
        try:
            kafka_name(name)
        except ValueError as error:
            raise InputError(f"The name {quoted(name)} is part of an address, so it {error}.") from None
        if name in RESERVED_NAMES:
            raise InputError(f"/{name} is a page of the site itself. Give that monitor another name.")
    return monitors


def _check_apart(monitors: Sequence[Settings]) -> None:
    users: dict[tuple[str, ...], str] = {}
    for one in monitors:
        cluster = one.kafka.bootstrap_servers
        own = {
            "state.path": (str(one.state.path.resolve()),),
            "state.url": (one.state.url.get_secret_value() if one.state.url else one.name,),
            "snapshots.url": (one.snapshots.url,),
            "history.url": (one.history.url or one.name,),
            "topics.review": (cluster, one.topics.review),
            "kafka.group_id": (cluster, one.kafka.group_id),
        }
        for setting, value in own.items():
            if (other := users.setdefault((setting, *value), one.name)) != one.name:
                raise InputError(
                    f"The monitors {quoted(other)} and {quoted(one.name)} have the same {setting}. Give each its own. "
                    "A HARDNESS_ variable sets it for all of them."
                )
