"""All the sections together, read from the file and the environment, and what to say when they are wrong."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic import BaseModel, ValidationError, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from monitor.settings.fields import Section, Text
from monitor.settings.input import InputSettings, TopicSettings, check_topics
from monitor.settings.kafka import KafkaSettings
from monitor.settings.sections import (
    ApiSettings,
    CaseSettings,
    HistorySettings,
    MetricsSettings,
    PolicySettings,
    PrivacySettings,
    ReferenceSettings,
    ReviewSettings,
    SnapshotSettings,
    StateSettings,
)
from reference.core import InputError, Options, quoted

_INJECTED = re.compile(r"_(SERVICE_HOST|SERVICE_PORT\w*|PORT(_\d+_\w+)?)$")  # for a service with "--" in its name


class Settings(BaseSettings):
    """`Settings(**tables)` uses only what it is given; `load_settings` adds the file and the environment.

    >>> Settings(kafka={"bootstrap_servers": "kafka:9092"}, topics={"input": "loans"}).topics.review
    'loans.review'
    """

    model_config = SettingsConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        validate_default=False,
        env_prefix="HARDNESS_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        enable_decoding=False,  # the fields decode their own JSON, so that an error names the key
    )

    name: Text = ""
    """The `monitor` label of the metrics, and the stem of the consumer group and the output topics. By default it is
    the input topic's name. Two monitors of one topic need two names.
    """
    sidecar: bool = False
    """Stay up and ready whatever goes wrong, and keep trying, so that the model's pod stays in service."""
    kafka: KafkaSettings
    topics: TopicSettings
    input: InputSettings = InputSettings()
    reference: ReferenceSettings = ReferenceSettings()
    policy: PolicySettings = PolicySettings()
    privacy: PrivacySettings = PrivacySettings()
    snapshots: SnapshotSettings = SnapshotSettings()
    history: HistorySettings = HistorySettings()
    state: StateSettings = StateSettings()
    metrics: MetricsSettings = MetricsSettings()
    api: ApiSettings = ApiSettings()
    review: ReviewSettings = ReviewSettings()
    cases: CaseSettings = CaseSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        name = self.name or self.topics.input
        self.__dict__.update(
            name=name,
            kafka=_filled(self.kafka, group_id=f"hardness-monitor.{name}"),
            topics=_filled(
                self.topics, review=f"{name}.review", labels=f"{name}.labels", dead_letter=f"{name}.dead-letter"
            ),
            snapshots=_filled(self.snapshots, url=str(self.state.path / "snapshots")),
        )
        if self.history.keep_days:
            self.__dict__.update(history=_filled(self.history, url=str(self.state.path / "history")))
        if self.cases.deadline_seconds:
            self.__dict__.update(topics=_filled(self.topics, decisions=f"{name}.decisions", cases=f"{name}.cases"))
            if self.policy.shadow:
                raise ValueError("policy.shadow sends nothing, and cannot be combined with [cases]")
        elif self.topics.decisions or self.topics.cases:
            raise ValueError("topics.decisions and topics.cases need cases.deadline_seconds")
        check_topics(self.topics, self.input)
        return self

    @property
    def fit_options(self) -> Options:
        return Options.joining(self.reference, self.policy)


def _filled(section: Section, **defaults: str) -> Section:
    return section.model_copy(update={key: value for key, value in defaults.items() if not getattr(section, key)})


def load_settings(path: Path | None) -> Settings:
    """Errors name the key and never show a value, which could be a secret."""
    return settings_from(_read_file(path) if path else {}, f"{path} and the environment" if path else "the environment")


def settings_from(tables: dict[str, Any], where: str) -> Settings:
    """The environment outranks `tables`."""

    class Loaded(Settings):
        @classmethod
        def settings_customise_sources(cls, *_: Any, **__: Any) -> tuple[PydanticBaseSettingsSource, ...]:
            # The last source makes an error name the missing key rather than its section.
            return (
                _Variables(cls),
                InitSettingsSource(cls, tables),
                InitSettingsSource(cls, {"kafka": {}, "topics": {}}),
            )

    try:
        settings = Loaded()  # type: ignore[call-arg]
        if "path" not in settings.state.model_fields_set and (folder := own_folder(settings.name)).is_dir():
            tables = tables | {"state": tables.get("state", {}) | {"path": folder}}
            settings = Loaded()  # type: ignore[call-arg]
        return Settings.model_construct(**dict(settings))
    except ValidationError as error:
        problems = [_describe(details) for details in error.errors()]
    raise InputError("\n  ".join([f"The settings from {where} cannot be used:", *problems]))


def own_folder(name: str) -> Path:
    """The default `state.path` of a monitor that has run beside others."""
    return StateSettings().path / "monitors" / quote(name, safe="")[:250]


def _read_file(path: Path) -> dict[str, Any]:
    """pydantic-settings' TOML source would refuse a byte-order mark, and skip a missing file or a pipe in silence."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


class _Variables(EnvSettingsSource):
    def __call__(self) -> dict[str, Any]:
        """One that names no setting is passed on, to be refused. Without `__` it is Kubernetes', and is left out."""
        found = super().__call__()
        for name, value in os.environ.items():
            section, is_path, _ = name.lower().removeprefix("hardness_").partition("__")
            if name.upper().startswith("HARDNESS_") and value and is_path and not _INJECTED.search(name):
                found.setdefault(section, {})
        return found


def _section(model: type[BaseModel], key: str) -> type[BaseModel] | None:
    kind = model.model_fields[key].annotation
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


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
