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
    """The labeled table that snapshots are fitted on, and how they are kept fresh. See docs/guides/your-data.md."""

    path: Path | None = None
    """The reference set: a file, or a folder or pattern of parts. Without it or `bootstrap`, snapshots come from
    `snapshots publish`.
    """
    training: Path | None = None
    """The model's training rows: a table with the same features and a label. A change of its size or time starts a
    refresh.
    """
    bootstrap: bool = False
    """Start with no labels, and collect the first ones. A `path` is used from when its file exists."""
    max_versions: Annotated[int, Field(gt=0, le=MOST_VERSIONS)] = 3
    """The most versions of the model with a snapshot of their own, up to 8."""
    retire_after_seconds: PositiveFloat = 86_400
    """How long a version may send nothing, while others do, before it is retired."""
    refresh_seconds: PositiveFloat = 300
    """How often the curator looks for a changed file or new labels."""
    min_refresh_seconds: NonNegativeFloat = 60
    """Drift or a damaged store brings a refresh forward, but no closer than this to the last fit."""
    max_fit_seconds: PositiveFloat = 3_600
    """A fit that takes longer is stopped, and counts as failed."""
    classes: list[str] = Field(default=[])
    """New classes that labels may name."""
    max_rows: Annotated[int, Field(gt=0, le=MAX_ROWS)] = 100_000
    """The most rows in a refreshed reference. The oldest are left out, but a few of every class stay."""
    # Stricter than the flags, whose values are checked when the file is read.
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(Reading.model_fields))


class PolicySettings(Section, Policy):
    """Which records go to review, and how many. See docs/guides/what-gets-reviewed.md."""

    audit_rate: Share = 0.01
    """The share of all valid records that go to review at random, to measure the true error. Unless you set it, it is
    higher until the first fit.
    """
    shadow: bool = False
    """Metrics only: judge the records and send nothing, for a first trial."""
    max_review_rate: Share | None = None
    """A hard limit on the share of records in review. Doubtful records over it are `unreviewed`. Audits are exempt."""
    max_reviews_per_minute: PositiveFloat | None = None
    """The same kind of limit, by time."""
    reviews_per_day: PositiveInt | None = None
    """How many records the team answers in a day, audits included, for the whole monitor. The others wait, the most
    urgent first.
    """
    audits_per_false_alarm: Annotated[int, Field(gt=1)] = 1_000_000
    """The mean number of labeled audits between false alarms, while the error is on target."""


class PrivacySettings(Section):
    """What may leave a worker. See docs/guides/privacy-and-retention.md."""

    features: list[str] | None = None
    """The only features that review messages may hold; `[]` for none. By default, all."""
    context: bool = True
    """Whether they may hold a record's `context`."""
    dead_letters: Literal["full", "pointer"] = "full"
    """A full letter holds the whole original message, and a pointer only its id and position. If either key above hides
    anything, the default is `pointer`.
    """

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
    """The store of snapshots, which the workers and the curator share. See docs/guides/snapshots-and-backups.md."""

    url: Text = ""
    """A folder, or an fsspec URL such as `s3://bucket/loans`. By default it lies in `state.path`."""
    promotion: Literal["automatic", "manual"] = "automatic"
    """With `manual`, a new snapshot waits for `snapshots activate`."""
    keep: PositiveInt = 10
    """How many promoted snapshots are kept for each version of the model, and as many that were held back. The oldest
    are deleted, but never the active or the pinned one.
    """
    poll_seconds: PositiveFloat = 5
    """How often a worker looks for a new active snapshot."""
    storage_options: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """Passed to fsspec, and treated as secret."""


class HistorySettings(Section):
    """The stored record of verdicts, which `report`, `explain` and `outcomes` need. See docs/guides/true-error.md."""

    keep_days: PositiveFloat | None = None
    """How long each verdict is kept. Without it, there is no history."""
    url: str = ""
    """A folder, or an fsspec URL. By default it lies in `state.path`."""
    storage_options: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """Passed to fsspec, and treated as secret."""

    @model_validator(mode="after")
    def _require_days(self) -> Self:
        if self.url and not self.keep_days:
            raise ValueError("url is set, but no history is kept without keep_days")
        return self


def is_postgres_url(text: str) -> bool:
    return text.strip().startswith(("postgresql://", "postgres://"))


def _postgres_url(url: SecretStr) -> SecretStr:
    if not is_postgres_url(url.get_secret_value()):
        raise ValueError("must begin with postgresql://")
    return url


class StateSettings(Section):
    """The curator's database of reviewed records and labels. See docs/guides/privacy-and-retention.md."""

    path: Path = Path(".hardness-monitor")
    """The folder of the database, for one monitor only. A worker keeps a few things there too: a note of a running
    drift, events that wait for Kafka, and verdicts of `/v1/score` that wait for the history.
    """
    retention_days: PositiveFloat = 90
    """How long a record is kept that no person has labeled."""
    label_retention_days: PositiveFloat | None = None
    """How long a labeled record is kept, from its label. By default, for good."""
    max_records: PositiveInt = 1_000_000
    """The most records that are kept. Past it, those that no person has labeled are forgotten."""
    max_megabytes: PositiveFloat = 2_000
    """The size past which the same happens. It does not apply to PostgreSQL."""
    url: Annotated[Secret, AfterValidator(_postgres_url)] | None = None
    """A `postgresql://` URL, for PostgreSQL in place of SQLite. Give it as a variable if it has a password."""

    @property
    def place(self) -> Path | SecretStr:
        """Of the curator's database."""
        return self.url or self.path


class MetricsSettings(Section):
    """For what is served, see docs/reference/metrics.md."""

    listen: Address = Listen("127.0.0.1", 9464)
    """The address of `/metrics`, `/healthz` and `/readyz`. Port 0 takes any free port."""


class TokenSettings(Section):
    """A token for each role, which may do less than `api.token`."""

    service: Secret | None = None
    """For the model's server and the application."""
    viewer: Secret | None = None
    """For the person on call, and the model's owner."""
    reviewer: Secret | None = None
    """For reviewers."""
    lead: Secret | None = None
    """For the team's lead."""
    proxy: Secret | None = None
    """For a proxy that names people and their groups. It gives no role but those of the person's groups."""


class ApiSettings(Section):
    """The site and the HTTP API, and who may use them. See docs/guides/access.md."""

    listen: Address = Listen("127.0.0.1", 8464)
    """Their address. Any but a loopback address needs a token."""
    token: Secret | None = None
    """The token that may do everything."""
    token_file: Path | None = None
    """A file that holds it."""
    events_token: Secret | None = None
    """A second token, which opens only `/v1/events`. It may stand as the password in a logger's URL."""
    events_token_file: Path | None = None
    """A file that holds it."""
    tokens: TokenSettings = TokenSettings()
    groups: dict[Role, list[str]] = Field(default={})
    """By role, the groups that have it behind a proxy: `{ lead = ["ml-leads"] }`."""
    reviewer_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    """The header in which a trusted proxy passes the reviewer's name."""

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
    """The bridge that hands records to Label Studio, and takes its annotations as labels."""

    url: Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")] | None = None
    """Label Studio's address. It switches the bridge on."""
    project: PositiveInt | None = None
    """The project's number, as in its address."""
    token: Secret | None = None
    """A personal access token, or a legacy token."""
    token_file: Path | None = None
    """A file that holds it."""
    open_tasks: Annotated[int, Field(gt=0, le=1_000)] = 30
    """How many unanswered tasks are kept there, at most 1,000."""

    @model_validator(mode="after")
    def _require_all(self) -> Self:
        self._read_secret("token")
        if self.url and not (self.project and self.token):
            raise ValueError("url is set, so project and token (or token_file) are required")
        if self.project and not self.url:
            raise ValueError("project is set, so url is required")
        return self


class CaseSettings(Section):
    """A *case* is a doubtful record whose answer waits for a reviewer. See docs/guides/acting-on-decisions.md."""

    deadline_seconds: PositiveFloat | None = None
    """How long it waits. This switches cases on."""
    fallback: Annotated[str | None, BeforeValidator(as_name)] = None
    """The class for a case that gets no answer; by default the model's prediction. If it is no known class, the
    curator's log and the review page say so.
    """
    undo_seconds: NonNegativeFloat = 10
    """How long a reviewer can take an answer back before it is the decision."""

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
    """What reviewers see. See docs/guides/reviewing.md."""

    descriptions: dict[str, str] = Field(default={})
    """By class, a sentence that reviewers see and can search: `{ fraud = "The cardholder did not make it." }`."""
    second_opinion_rate: Share = 0.05
    """The share of labeled records that get a second reading at random. 0 asks for no second readings at all."""
    max_wait_days: PositiveFloat | None = None
    """When a doubtful record that nobody reached leaves the queue. By default that is after 7 days with
    `policy.reviews_per_day`, and otherwise never.
    """
    media: list[Text] = Field(default=[])
    """The features, or keys of `context`, that hold a picture, a sound or a PDF."""
    media_origins: list[Annotated[str, AfterValidator(_origin)]] = Field(default=[])
    """The origins, and the `s3://` buckets or folders, that those may come from."""
    label_studio: LabelStudioSettings = LabelStudioSettings()
