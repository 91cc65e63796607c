"""How to reach the cluster."""

import contextlib
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, FilePath, NonNegativeInt, PositiveInt, ValidationError, field_validator, model_validator

from monitor.settings.fields import KafkaName, Listen, Secret, Section, Text

_ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]
_ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]
_EVENT_HUBS = (".servicebus.windows.net", ".servicebus.usgovcloudapi.net", ".servicebus.chinacloudapi.cn")
# Event Hubs may take 20 s over a request, drops a connection that is idle for 240 s, and one that sends over 1 MB.
_EVENT_HUBS_CLIENT = {"request_timeout_ms": 30_000, "connections_max_idle_ms": 180_000}
_EVENT_HUBS_DEFAULTS = {
    "consumer": _EVENT_HUBS_CLIENT | {"session_timeout_ms": 30_000, "heartbeat_interval_ms": 3_000},
    "producer": _EVENT_HUBS_CLIENT | {"delivery_timeout_ms": 35_000, "max_request_size": 1_000_000},
}


class ClientTuning(Section):
    """What the consumer and the producer share. An option that could lose a record has no field here."""

    client_id: Text = "hardness-monitor"
    """The client's name in the broker's logs and quotas."""
    request_timeout_ms: PositiveInt = 8_000
    """How long to wait for the broker's reply."""
    retry_backoff_ms: PositiveInt = 100
    """The pause before a failed request is sent again."""
    reconnect_backoff_ms: PositiveInt = 50
    """The first pause before connecting again."""
    reconnect_backoff_max_ms: PositiveInt = 1_000
    """The longest such pause."""
    metadata_max_age_ms: PositiveInt = 30_000
    """How soon added partitions are noticed."""
    connections_max_idle_ms: PositiveInt = 540_000
    """When an idle connection is closed."""
    receive_buffer_bytes: PositiveInt | None = None
    """The size of a socket's receive buffer; by default the system's."""
    send_buffer_bytes: PositiveInt | None = None
    """The size of its send buffer; by default the system's."""


class ConsumerTuning(ClientTuning):
    """These go to kafka-python under the same names. Other options, such as auto-commit and deserializers, are refused,
    since they could lose records.
    """

    client_rack: str = ""
    """The client's rack, for reading from the nearest replica."""
    isolation_level: Literal["read_committed", "read_uncommitted"] = "read_committed"
    """`read_uncommitted` also reads aborted transactions."""
    max_poll_records: PositiveInt = 4_000
    """The most records in a batch. The rest wait in Kafka."""
    max_poll_interval_ms: PositiveInt = 300_000
    """A worker that is stuck for longer leaves the group."""
    session_timeout_ms: PositiveInt = 10_000
    """How long a killed worker's partitions stay idle."""
    heartbeat_interval_ms: PositiveInt = 1_000
    """How often a worker tells the group that it is alive."""
    fetch_min_bytes: PositiveInt = 1
    """How much a broker gathers before it answers a fetch."""
    # One fetch is in flight per broker, so a long wait on idle partitions would starve the busy ones.
    fetch_max_wait_ms: PositiveInt = 100
    """How long it may wait for that."""
    fetch_max_bytes: PositiveInt = 8 * 2**20
    """The most bytes in one fetch."""
    max_partition_fetch_bytes: PositiveInt = 4 * 2**20
    """The most from one partition. The default lets one partition fill a batch."""

    @model_validator(mode="after")
    def _check_timeouts(self) -> Self:
        if not self.fetch_max_wait_ms < self.request_timeout_ms < self.connections_max_idle_ms:
            raise ValueError("fetch_max_wait_ms < request_timeout_ms < connections_max_idle_ms must hold")
        if self.heartbeat_interval_ms >= self.session_timeout_ms:
            raise ValueError("heartbeat_interval_ms must be less than session_timeout_ms")
        return self


class ProducerTuning(ClientTuning):
    """These too go to kafka-python. Other options, such as `acks`, are refused."""

    compression_type: Literal["gzip", "snappy", "lz4", "zstd"] | None = None
    """How outputs are compressed."""
    batch_size: PositiveInt = 128 * 2**10
    """The bytes that are gathered for one partition."""
    linger_ms: NonNegativeInt = 50
    """How long to gather them. Each delivery ends in a flush, so this adds no latency."""
    delivery_timeout_ms: PositiveInt = 10_000
    """The length of one attempt to deliver a batch's outputs."""
    max_block_ms: PositiveInt = 3_000
    """How long to wait for an unknown topic's metadata."""
    max_request_size: PositiveInt = 16 * 2**20
    """The most bytes in one request. The topic's own limit usually applies first."""

    @model_validator(mode="after")
    def _check_timeouts(self) -> Self:
        if self.delivery_timeout_ms < self.request_timeout_ms + self.linger_ms:
            raise ValueError("delivery_timeout_ms must be at least request_timeout_ms + linger_ms")
        return self


class KafkaSettings(Section):
    """How to reach the cluster. For examples of TLS, SASL and managed services, see docs/guides/access.md."""

    bootstrap_servers: str
    """`host:port`; several with commas or as a list."""
    group_id: Text = ""
    """The workers' consumer group."""
    group_instance_id: KafkaName | None = None
    """Static membership: a restarted worker gets its partitions back at once. Each worker needs its own, such as the
    pod's name in a StatefulSet.
    """
    start_from: Literal["earliest", "latest"] = "earliest"
    """Where the group starts in a partition for which it has no offset."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """Whether to use TLS, SASL or both."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None = None
    """How to sign in."""
    sasl_username: Text | None = None
    """The user's name; with `OAUTHBEARER`, the client's id."""
    sasl_password: Secret | None = None
    """The password; with `OAUTHBEARER`, the client's secret."""
    sasl_password_file: Path | None = None
    """A file that holds it."""
    oauth_token_url: Text | None = None
    """With `OAUTHBEARER`: where to get a token by client credentials."""
    oauth_scope: Text | None = None
    """The scope to ask for there."""
    oauth_extensions: dict[_ExtensionName, _ExtensionValue] = Field(default={})
    """With `OAUTHBEARER`: SASL extensions, such as Confluent Cloud's `logicalCluster`."""
    aws_region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None
    """With `AWS_MSK_IAM`: the cluster's region."""
    ssl_cafile: FilePath | None = None
    """PEM certificates to trust; by default the system's authorities."""
    ssl_certfile: FilePath | None = None
    """The client's PEM certificate, for mutual TLS."""
    ssl_keyfile: FilePath | None = None
    """Its key, unless the certificate's file holds that too."""
    ssl_password: Secret | None = None
    """The password of an encrypted key."""
    ssl_password_file: Path | None = None
    """A file that holds it."""
    consumer: ConsumerTuning = ConsumerTuning()
    producer: ProducerTuning = ProducerTuning()

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _join_servers(cls, value: object) -> str:
        servers = value if isinstance(value, list) and value else str(value).split(",")
        try:
            return ",".join(str(Listen.parse(str(server).strip())) for server in servers)
        except ValueError:
            raise ValueError('must be host:port, or several with commas, such as "kafka-1:9092,kafka-2:9092"') from None

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._read_secret("sasl_password")
        self._read_secret("ssl_password")
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if self.sasl_mechanism == "AWS_MSK_IAM":
            if not self.security_protocol.startswith("SASL") or self.sasl_username or self.sasl_password:
                raise ValueError('AWS_MSK_IAM needs security_protocol "SASL_SSL", and takes no user name or password')
        elif self.security_protocol.startswith("SASL"):
            if not all(sasl):
                raise ValueError(f"{self.security_protocol} needs sasl_mechanism, sasl_username and sasl_password")
        elif any(sasl):
            raise ValueError('the sasl_ settings need security_protocol "SASL_SSL" or "SASL_PLAINTEXT"')
        # Ignoring these would send in the clear what the user believes is encrypted.
        if (self.ssl_cafile or self.ssl_certfile) and not self.security_protocol.endswith("SSL"):
            raise ValueError('the ssl_ settings need security_protocol "SSL" or "SASL_SSL"')
        if (self.ssl_keyfile or self.ssl_password) and not self.ssl_certfile:
            raise ValueError("ssl_keyfile and ssl_password need ssl_certfile")
        return self

    @model_validator(mode="after")
    def _check_tokens(self) -> Self:
        if (self.sasl_mechanism == "AWS_MSK_IAM") != (self.aws_region is not None):
            raise ValueError('sasl_mechanism = "AWS_MSK_IAM" and aws_region go together')
        if (self.sasl_mechanism == "OAUTHBEARER") != (self.oauth_token_url is not None):
            raise ValueError('sasl_mechanism = "OAUTHBEARER" and oauth_token_url go together')
        if self.oauth_token_url is None:
            if self.oauth_scope or self.oauth_extensions:
                raise ValueError("oauth_scope and oauth_extensions need oauth_token_url")
        elif (
            (url := urlsplit(self.oauth_token_url)).scheme not in ("http", "https") or not url.hostname or url.username
        ):
            raise ValueError("oauth_token_url must start with https:// or http://, and hold no user name or password")
        return self

    @model_validator(mode="after")
    def _suit_event_hubs(self) -> Self:
        if any(f"{host}:" in self.bootstrap_servers.lower() for host in _EVENT_HUBS):
            for name, defaults in _EVENT_HUBS_DEFAULTS.items():
                given = getattr(self, name)
                with contextlib.suppress(ValidationError):  # the user's own timeouts clash with these, and stand
                    self._derive(name, type(given)(**defaults | given.model_dump(exclude_unset=True)))
        return self
