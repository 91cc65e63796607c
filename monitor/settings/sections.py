"""The sections that describe the monitor itself. An empty default is derived by `Settings`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from monitor.settings.fields import Address, FromJson, KafkaName, Listen, Names, OpenShare, Secret, Section, Share, Text
from reference.core.limits import MAX_ROWS


class TopicSettings(Section):
    input: KafkaName
    responses: KafkaName | None = None
    review: KafkaName = ""
    labels: KafkaName = ""
    dead_letter: KafkaName = ""
    verdicts: KafkaName | None = None
    create: bool = True

    @property
    def consumed(self) -> Names:
        """What a worker reads."""
        return [self.input] if self.responses is None else [self.input, self.responses]


class ReferenceSettings(Section):
    path: Path | None = None
    refresh_seconds: PositiveFloat = 300
    min_refresh_seconds: NonNegativeFloat = 60
    max_rows: Annotated[int, Field(gt=0, le=MAX_ROWS)] = 100_000
    label: Text = "label"
    ignore: Names = Field(default=[])
    categorical: Names = Field(default=[])
    group: Text | None = None
    weight: Text | None = None
    distance: Literal["euclidean", "cosine", "gower"] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None
    drop_noise: bool = False
    meta_models: bool = False
    model_version: Text | None = None


class PolicySettings(Section):
    review_rate: Share = 0.10
    max_error: OpenShare | None = None
    max_miss: Annotated[dict[str, OpenShare], FromJson] = Field(default={})
    certificate_level: OpenShare = 0.95
    when_uncertified: Literal["review_rate", "review_all"] = "review_rate"
    support_vector_rule: bool = False
    audit_rate: Share = 0.01
    shadow: bool = False
    max_review_rate: Share | None = None
    max_reviews_per_minute: PositiveFloat | None = None
    audits_per_false_alarm: Annotated[int, Field(gt=1)] = 1_000_000


class PrivacySettings(Section):
    features: Names | None = None
    context: bool = True
    dead_letters: Literal["full", "pointer"] = "full"


class SnapshotSettings(Section):
    url: Text = ""
    promotion: Literal["automatic", "manual"] = "automatic"
    keep: PositiveInt = 10
    poll_seconds: PositiveFloat = 5
    storage_options: Annotated[dict[str, Any], FromJson] = Field(
        default={}, repr=False, exclude=True
    )  # holds credentials


class StateSettings(Section):
    path: Path = Path(".hardness-monitor")
    retention_days: PositiveFloat = 90
    max_records: PositiveInt = 1_000_000
    max_megabytes: PositiveFloat = 2_000


class MetricsSettings(Section):
    listen: Address = Listen("127.0.0.1", 9464)


class ApiSettings(Section):
    listen: Address = Listen("127.0.0.1", 8464)
    token: Secret | None = None
    token_file: Path | None = None
    reviewer_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None

    @model_validator(mode="after")
    def _require_token(self) -> Self:
        self._read_secret("token")
        if self.token is None and not self.listen.is_loopback:
            raise ValueError(
                f"listen is {self.listen}, which others can reach: set token (HARDNESS_API__TOKEN) or token_file"
            )
        return self
