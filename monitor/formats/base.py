"""What every input format produces."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from monitor.messages.dead_letter import Unreadable
from monitor.messages.record import Record
from monitor.transport.base import Message, Partition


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
