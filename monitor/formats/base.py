"""What every input format produces."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from monitor.transport.base import Message, Partition


class Record(msgspec.Struct, gc=False):
    """One prediction. The envelope is checked; the values are as sent, for the snapshot to judge."""

    id: str
    features: dict[str, Any] | list[Any]
    prediction: Any = None
    probabilities: Any = None
    confidence: Any = None
    model_version: str | None = None
    context: Any = None
    origin: tuple[Message, ...] = ()  # the first holds the features; empty for an HTTP request


DeadReason = Literal["unreadable", "invalid", "expired"]


class Unreadable(NamedTuple):
    message: Message
    error: str
    reason: DeadReason = "unreadable"
    id: str | None = None


@dataclass
class Decoded:
    records: list[Record] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    tombstones: int = 0


class Format(Protocol):
    def decode(self, messages: Sequence[Message]) -> Decoded:
        """Account for every message, now or in a later call. Bad bytes never raise.

        Call it after every poll, an empty one too: held messages may have become ready.
        """

    def finished_offsets(self) -> dict[Partition, int]:
        """What may be committed once everything decoded so far is delivered."""

    def partitions_to_pause(self) -> set[Partition]:
        """Partitions that must wait, for their partners or for the schema registry."""

    def forget(self, partitions: Collection[Partition]) -> None:
        """Drop what is held for partitions that went to another worker."""
