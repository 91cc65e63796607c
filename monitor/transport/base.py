"""The delivery contract, which Apache Kafka and its in-memory twin both keep.

Delivery is at least once. A caller polls, delivers every output of the batch, and only then commits.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol


class Partition(NamedTuple):
    topic: str
    partition: int


class Message(Protocol):
    """A consumed message. kafka-python's own record has this shape, so nothing is copied."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Milliseconds since the epoch."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]]: ...


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()


class Failure(NamedTuple):
    """A message that was not acknowledged."""

    position: int  # in the sequence given to `deliver`
    cause: str
    too_large: bool  # sending it again unchanged cannot work


class TransportError(Exception):
    """A fault that waiting will not cure, such as a wrong password or a missing topic."""


class Source(Protocol):
    def poll(self, timeout: float) -> list[Message]:
        """What has arrived, in order within each partition. Returns as soon as there is anything."""

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """Store the next offset to read. False if the group refused, which costs duplicates at worst."""

    def take_revoked(self) -> set[Partition]:
        """Partitions lost since the last call. One that comes back is read again from its committed offset."""

    def take_expired(self) -> int:
        """Records that retention deleted before they were read, since the last call."""

    def pause_only(self, partitions: Collection[Partition]) -> None:
        """Stop reading these partitions, and resume all others."""

    def lag(self) -> dict[Partition, int]:
        """Unread records in each assigned partition, as last heard. Never waits for the broker."""

    def close(self) -> None: ...


class Sink(Protocol):
    def deliver(self, messages: Sequence[Outgoing]) -> list[Failure]:
        """Send, and wait a bounded time. Every message not in the result is acknowledged. Thread-safe."""

    def close(self) -> None: ...


class Transport(Protocol):
    def source(self, topics: Sequence[str]) -> Source:
        """A member of the consumer group. Equal partition numbers of the topics go to the same member."""

    def reader(self, topics: Sequence[str], offsets: Mapping[Partition, int]) -> Source:
        """All partitions, outside any group, from `offsets` or else the start. The caller stores its progress."""

    def sink(self) -> Sink: ...

    def ensure_topics(self, topics: Sequence[str], *, create: bool) -> None:
        """Return once all exist, or raise `TransportError` with the reason."""

    def partition_count(self, topic: str) -> int: ...

    def reachable(self) -> bool:
        """Whether the broker answers now. Waits a few seconds at most. Thread-safe."""

    def close(self) -> None: ...
