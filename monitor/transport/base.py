"""The delivery contract, which Apache Kafka and its in-memory twin both keep.

Delivery is at least once. A caller polls, delivers every output of the batch, and only then commits.
"""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

NONE_KNOWN: Mapping[str, str] = MappingProxyType({})
SHARED_PARTITIONS = 6  # a broker's own default is one, which keeps all workers but one idle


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
    partition: int | None = None  # otherwise the key decides
    timestamp: int | None = None  # otherwise now


class Failure(NamedTuple):
    """A message that was not acknowledged."""

    position: int  # in the sequence given to `deliver`
    cause: str
    too_large: bool  # sending it again unchanged cannot work


class TransportError(Exception):
    """A failure that waiting will not cure, such as a wrong password or a missing topic."""


class Source(Protocol):
    def poll(self, timeout: float) -> list[Message]:
        """What has arrived, in order within each partition. Returns as soon as there is anything.

        An outage looks like an idle topic. While the group rebalances, a call may take two seconds longer.
        """

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """Store the next offset to read, without waiting: later polls and `close` finish the job.

        False if the group has refused a commit since the last call, which costs duplicates at worst.
        """

    def take_revoked(self) -> set[Partition]:
        """Partitions lost since the last call. One that comes back is read again from its committed offset.

        Ask after each poll and before using its messages, which may already be that second reading.
        """

    def take_expired(self) -> int:
        """Records that retention deleted before they were read, since the last call."""

    def identities(self) -> dict[str, str]:
        """Of the topics that it reads. One that is deleted and made again, or lies in another cluster, has another."""

    def take_remade(self) -> set[str]:
        """Topics whose identity has changed since the last call. They are read from their start."""

    def pause_only(self, partitions: Collection[Partition]) -> None:
        """Stop reading these partitions, and resume all others. Call it after every poll, to keep their lag known."""

    def keep_together(self) -> None:
        """From now on, one member of the group gets all partitions, and the others stand by."""

    def lag(self) -> dict[Partition, int]:
        """Readable, unread records in each assigned partition, as last heard. Never waits for the broker."""

    def close(self) -> None: ...


class Reader(Source, Protocol):
    """A source outside any group. Its `commit` stores nothing."""

    def seek(self, partition: Partition, offset: int) -> None: ...

    def ends(self, topic: str) -> dict[Partition, int]:
        """Where its partitions end now. Empty if the broker does not say within a few seconds."""

    def positions(self) -> dict[Partition, int]:
        """The next offset to read, where known. It moves past offsets that hold no message."""


class Sink(Protocol):
    def deliver(self, messages: Sequence[Outgoing]) -> list[Failure]:
        """Send, and wait a bounded time. Every message not in the result is acknowledged. Thread-safe."""

    def close(self) -> None: ...


class Transport(Protocol):
    def source(self, topics: Sequence[str], known: Mapping[str, str] = ...) -> Source:
        """A member of the consumer group. Equal partition numbers of the topics go to the same member.

        `known` are the identities that the topics had when they were last read.
        """

    def reader(self, topics: Sequence[str], offsets: Mapping[Partition, int], known: Mapping[str, str] = ...) -> Reader:
        """All partitions, outside any group, from `offsets` or else the start. The caller stores its progress."""

    def sink(self) -> Sink: ...

    def ensure_topics(
        self, topics: Sequence[str], *, create: bool, lasting: bool = False, shared: bool = False
    ) -> None:
        """Return once all exist, or raise `TransportError` with the reason. A `lasting` one is made to keep all.

        `shared` ones are made for several workers to read side by side: with as many partitions as one of them that
        exists, or else with `SHARED_PARTITIONS`.
        """

    def partition_count(self, topic: str) -> int: ...

    def offset_ranges(self, topic: str) -> dict[Partition, range]:
        """The offsets that each partition holds now."""

    def latest(self, topics: Sequence[str], most: int) -> list[Message]:
        """About the newest `most` messages of each topic, spread over its partitions and in order within each.

        Read outside any group. There are fewer once they reach 64 MiB, or the reading has taken ten seconds.
        """

    def reachable(self) -> bool:
        """Whether the broker answers now. Waits a few seconds at most. Thread-safe."""

    def close(self) -> None:
        """Also closes the sources and sinks that are still open."""
