"""The sections that describe the monitor itself. An empty default is derived by `Settings`."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from monitor.settings.fields import Address, Listen, Secret, Section, Share, Text
from reference.core import MAX_ROWS, Policy, Reading, ReferenceOptions, Schema, as_name

MOST_VERSIONS = 8
Role = Literal["service", "viewer", "reviewer", "lead"]


class ReferenceSettings(Section, ReferenceOptions, Reading):
    path: Path | None = None
    training: Path | None = None
    bootstrap: bool = False
    max_versions: Annotated[int, Field(gt=0, le=MOST_VERSIONS)] = 3
    retire_after_seconds: PositiveFloat = 86_400
    refresh_seconds: PositiveFloat = 300
    min_refresh_seconds: NonNegativeFloat = 60
    max_fit_seconds: PositiveFloat = 3_600
    classes: list[str] = Field(default=[])
    max_rows: Annotated[int, Field(gt=0, le=MAX_ROWS)] = 100_000
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(Reading.model_fields))


class PolicySettings(Section, Policy):
    audit_rate: Share = 0.01
    shadow: bool = False
    max_review_rate: Share | None = None
    max_reviews_per_minute: PositiveFloat | None = None
    reviews_per_day: PositiveInt | None = None
    audits_per_false_alarm: Annotated[int, Field(gt=1)] = 1_000_000


class PrivacySettings(Section):
    features: list[str] | None = None
    context: bool = True
    dead_letters: Literal["full", "pointer"] = "full"

    @model_validator(mode="after")
    def _keep_letters_private(self) -> Self:
        """A full letter would hold what the other keys hide."""
        if self.hides_anything and "dead_letters" not in self.model_fields_set:
            self.__dict__.update(dead_letters="pointer")
        return self

    @property
    def hides_anything(self) -> bool:
        return self.features is not None or not self.context

    @cached_property
    def allowed(self) -> frozenset[str]:
        """In any case, as the scorer matches them."""
        return frozenset(map(str.casefold, self.features or ()))

    def shows(self, features: Iterable[str]) -> bool:
        return self.features is None or self.allowed.issuperset(map(str.casefold, features))

    def shows_costs(self, schema: Schema) -> bool:
        """A record's cost would give its amount away."""
        return all(self.shows([name]) if name in schema.names else self.context for name in schema.amounts)

    @property
    def hides_values(self) -> bool:
        """Whether an error may not quote the value that it is about."""
        return self.dead_letters == "pointer" or self.features is not None


class SnapshotSettings(Section):
    url: Text = ""
    promotion: Literal["automatic", "manual"] = "automatic"
    keep: PositiveInt = 10
    poll_seconds: PositiveFloat = 5
    storage_options: dict[str, Any] = Field(default={}, repr=False, exclude=True)  # holds credentials


class HistorySettings(Section):
    keep_days: PositiveFloat | None = None
    url: str = ""
    storage_options: dict[str, Any] = Field(default={}, repr=False, exclude=True)  # holds credentials

    @model_validator(mode="after")
    def _require_days(self) -> Self:
        if self.url and not self.keep_days:
            raise ValueError("url is set, but no history is kept without keep_days")
        return self


def _postgres_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().strip().startswith(("postgresql://", "postgres://")):
        raise ValueError("must begin with postgresql://")
    return url


class StateSettings(Section):
    path: Path = Path(".hardness-monitor")
    retention_days: PositiveFloat = 90
    label_retention_days: PositiveFloat | None = None
    max_records: PositiveInt = 1_000_000
    max_megabytes: PositiveFloat = 2_000
    url: Annotated[Secret, AfterValidator(_postgres_url)] | None = None

    @property
    def place(self) -> Path | SecretStr:
        """Of the curator's database."""
        return self.url or self.path


class MetricsSettings(Section):
    listen: Address = Listen("127.0.0.1", 9464)


class TokenSettings(Section):
    service: Secret | None = None
    viewer: Secret | None = None
    reviewer: Secret | None = None
    lead: Secret | None = None
    proxy: Secret | None = None  # which gives no role but those of the person's groups


class ApiSettings(Section):
    listen: Address = Listen("127.0.0.1", 8464)
    token: Secret | None = None
    token_file: Path | None = None
    events_token: Secret | None = None
    events_token_file: Path | None = None
    tokens: TokenSettings = TokenSettings()
    groups: dict[Role, list[str]] = Field(default={})
    reviewer_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None

    @model_validator(mode="after")
    def _require_token(self) -> Self:
        self._read_secret("token")
        self._read_secret("events_token")
        if self.events_token and self.token in (None, self.events_token):
            raise ValueError("events_token needs token as well, and the two must differ")
        secrets = [
            one.get_secret_value().strip()
            for one in (self.token, self.events_token, *dict(self.tokens).values())
            if one
        ]
        if any(dict(self.tokens).values()) and (self.token is None or len(set(secrets)) < len(secrets)):
            raise ValueError("tokens needs token as well, and all must differ")
        if bool(self.groups) != bool(self.tokens.proxy) or (self.groups and not self.reviewer_header):
            raise ValueError("roles from a proxy need all of groups, tokens.proxy and reviewer_header")
        if self.token is None and not self.listen.is_loopback:
            raise ValueError(
                f"listen is {self.listen}, which others can reach: set token (HARDNESS_API__TOKEN) or token_file"
            )
        return self


class LabelStudioSettings(Section):
    url: Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")] | None = None
    project: PositiveInt | None = None
    token: Secret | None = None
    token_file: Path | None = None
    open_tasks: Annotated[int, Field(gt=0, le=1_000)] = 30

    @model_validator(mode="after")
    def _require_all(self) -> Self:
        self._read_secret("token")
        if self.url and not (self.project and self.token):
            raise ValueError("url is set, so project and token (or token_file) are required")
        if self.project and not self.url:
            raise ValueError("project is set, so url is required")
        return self


class CaseSettings(Section):
    deadline_seconds: PositiveFloat | None = None
    fallback: Annotated[str | None, BeforeValidator(as_name)] = None
    undo_seconds: NonNegativeFloat = 10

    @model_validator(mode="after")
    def _require_deadline(self) -> Self:
        if self.model_dump(exclude_defaults=True) and not self.deadline_seconds:
            raise ValueError("there are no cases without deadline_seconds")
        return self


def _origin(text: str) -> str:
    if re.fullmatch(r"s3://[a-z0-9.-]+(/.*)?", text):
        return text
    if re.fullmatch(r"https?://[a-z0-9.-]+(:[0-9]{1,5})?/?", text.lower()):
        return text.lower()
    raise ValueError('must be like "https://files.example.com", with no path, or like "s3://bucket/folder"')


class ReviewSettings(Section):
    descriptions: dict[str, str] = Field(default={})
    second_opinion_rate: Share = 0.05
    max_wait_days: PositiveFloat | None = None
    media: list[Text] = Field(default=[])
    media_origins: list[Annotated[str, AfterValidator(_origin)]] = Field(default=[])
    label_studio: LabelStudioSettings = LabelStudioSettings()
