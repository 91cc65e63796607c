"""The topics, and how to read the input."""

from pathlib import Path
from typing import Literal, Self

from pydantic import FilePath, PositiveFloat, PositiveInt, model_validator

from monitor.settings.fields import KafkaName, Secret, Section, Text, kafka_name
from reference.serving import Layout


class InputSettings(Section, Layout):
    """How to read the input topic. A *place* is a dotted path or a JMESPath expression in a `json` or `registry`
    message. See docs/guides/connecting-a-model.md.
    """

    format: Literal["json", "kserve", "oip-v2", "registry"] = "json"
    """The kind of message: JSON, KServe's log, the Open Inference Protocol, or one with a schema in a registry."""

    join_by: Literal["auto", "body", "key", "header"] = "auto"
    """With `kserve` and `oip-v2`: where the id is that a request and its response share."""
    join_seconds: PositiveFloat = 300
    """How far apart in event time a request and its response may be. Past that, each is a dead letter, as `expired`."""
    join_buffer_bytes: PositiveInt = 64 * 2**20
    """A worker's room for messages that wait for their partner. When it is full, the side that is ahead is paused. If
    both are full, the oldest become dead letters, as `expired`.
    """

    registry_url: Text | None = None
    """With `registry`: the schema registry; several with commas."""
    registry_username: Text | None = None
    """The user's name, for Basic authentication there."""
    registry_password: Secret | None = None
    """The password."""
    registry_password_file: Path | None = None
    """A file that holds it."""
    registry_cafile: FilePath | None = None
    """PEM certificates to trust there; by default the public authorities."""

    @property
    def is_a_servers(self) -> bool:
        """Whether messages are in an inference protocol."""
        return self.format in ("kserve", "oip-v2")

    @property
    def is_paired(self) -> bool:
        """Whether a record is a request and its response."""
        return self.is_a_servers or self.join_id is not None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._read_secret("registry_password")
        if self.is_a_servers and any((self.layout, self.skip, self.unpack, self.rows, self.answer, self.join_id)):
            raise ValueError(
                f'format = "{self.format}" has its own layout: remove layout, skip, unpack, rows, answer and join_id'
            )
        if self.join_id and self.format != "json":
            raise ValueError('join_id needs format = "json"')
        if (self.format == "registry") != (self.registry_url is not None):
            raise ValueError('format = "registry" and registry_url go together')
        if self.registry_url and (
            not self.registry_url.startswith(("http://", "https://")) or "@" in self.registry_url
        ):
            raise ValueError("registry_url must start with http:// or https://, and hold no user name or password")
        if (self.registry_username is None) != (self.registry_password is None):
            raise ValueError("registry_username and registry_password go together")
        if self.is_a_servers:
            for name, tensor in (("prediction", "predict"), ("probabilities", "predict_proba")):
                if name not in self.model_fields_set:
                    self._derive(name, tensor)
        return self


class TopicSettings(Section):
    """No two may be the same, but for `input` and `responses`. For what they hold, see docs/reference/messages.md."""

    input: KafkaName
    """The records; with `kserve` and `oip-v2`, the requests."""
    responses: KafkaName | None = None
    """The model's responses. `oip-v2` needs it; with `kserve` it defaults to `input`."""
    review: KafkaName = ""
    """Doubtful and audited records."""
    labels: KafkaName = ""
    """Reviewers' answers."""
    dead_letter: KafkaName = ""
    """Messages that could not be scored."""
    verdicts: KafkaName | None = None
    """Every verdict, if you name a topic."""
    decisions: str = ""
    """Only with `[cases]`: the final decisions."""
    cases: str = ""
    """Only with `[cases]`: what the workers tell the curator. It is for the monitor alone."""
    create: bool = True
    """Create missing output topics, and with `kserve` the input too. They get the broker's default partitions,
    replication and retention, with three exceptions. This input gets six partitions, as does the review topic if the
    process has `state.url`, and the labels topic keeps its messages for good.
    """

    @property
    def consumed(self) -> list[str]:
        """What a worker reads."""
        return [self.input] if self.responses in (None, self.input) else [self.input, str(self.responses)]


def check_topics(topics: TopicSettings, input: InputSettings) -> None:
    if input.format != "kserve" and not input.join_id and input.is_paired != (topics.responses is not None):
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
