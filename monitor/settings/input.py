"""The topics, and how to read the input."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, FilePath, PositiveFloat, PositiveInt, model_validator

from monitor.settings.fields import KafkaName, Secret, Section, Text, kafka_name


def _dotted(path: str) -> str:
    if path != "." and not all(path.split(".")):
        raise ValueError('must be a dotted path, such as "request.instances.0", or "." for the whole message')
    return path


DottedPath = Annotated[str, AfterValidator(_dotted)]


class InputSettings(Section):
    format: Literal["json", "kserve", "oip-v2", "registry"] = "json"
    id: DottedPath = "id"
    features: DottedPath = "features"
    # In a model server's response, these three name outputs.
    prediction: DottedPath = "prediction"
    probabilities: DottedPath = "probabilities"
    confidence: DottedPath = "confidence"
    model_version: DottedPath = "model_version"
    context: DottedPath = "context"
    deadline: DottedPath = "deadline"
    classes: list[str] = Field(default=[])

    join_by: Literal["auto", "body", "key", "header"] = "auto"
    join_seconds: PositiveFloat = 300
    join_buffer_bytes: PositiveInt = 64 * 2**20

    registry_url: Text | None = None
    registry_username: Text | None = None
    registry_password: Secret | None = None
    registry_password_file: Path | None = None
    registry_cafile: FilePath | None = None

    @property
    def outputs_among_features(self) -> set[str]:
        """The keys that hold the model's answer, where that lies within the features, as in a flat message."""
        around = "" if self.features == "." else f"{self.features}."
        paths = self.prediction, self.probabilities, self.confidence
        return {path.removeprefix(around).partition(".")[0] for path in paths if path.startswith(around)}

    @property
    def is_paired(self) -> bool:
        """Whether a record is a request and its response."""
        return self.format in ("kserve", "oip-v2")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._read_secret("registry_password")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("classes names a class twice")
        if (self.format == "registry") != (self.registry_url is not None):
            raise ValueError('format = "registry" and registry_url go together')
        if self.registry_url and (
            not self.registry_url.startswith(("http://", "https://")) or "@" in self.registry_url
        ):
            raise ValueError("registry_url must start with http:// or https://, and hold no user name or password")
        if (self.registry_username is None) != (self.registry_password is None):
            raise ValueError("registry_username and registry_password go together")
        if self.is_paired:
            for name, tensor in (("prediction", "predict"), ("probabilities", "predict_proba")):
                if name not in self.model_fields_set:
                    self._derive(name, tensor)
        return self


class TopicSettings(Section):
    input: KafkaName
    responses: KafkaName | None = None
    review: KafkaName = ""
    labels: KafkaName = ""
    dead_letter: KafkaName = ""
    verdicts: KafkaName | None = None
    decisions: str = ""  # these two stay empty without [cases]
    cases: str = ""
    create: bool = True

    @property
    def consumed(self) -> list[str]:
        """What a worker reads."""
        return [self.input] if self.responses in (None, self.input) else [self.input, str(self.responses)]


def check_topics(topics: TopicSettings, input: InputSettings) -> None:
    if input.format != "kserve" and input.is_paired != (topics.responses is not None):
        raise ValueError('input.format = "oip-v2" and topics.responses go together; it may be the same as topics.input')
    keys: dict[str, str] = {}
    for key, topic in topics.model_dump(exclude={"create"}, exclude_none=True).items():
        if not topic or (key == "responses" and topic == topics.input):
            continue
        try:
            kafka_name(topic)
        except ValueError as error:
            raise ValueError(f"topics.{key}, which derives from name, {error}") from None
        if keys.setdefault(topic, key) != key:
            raise ValueError(f'topics.{keys[topic]} and topics.{key} are both "{topic}": each needs its own topic')
