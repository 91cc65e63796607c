"""What the readings of one record come to. A *reading* is one person's blind label, and each has one vote."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import msgspec

from monitor.labels.rule import OUTCOMES

MAJORITY = "majority"  # the `via` of an entry that gives the votes' result, where that is not the latest label


class AnyEntry(Protocol):
    @property
    def seq(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def label(self) -> str | None: ...
    @property
    def reviewer(self) -> str: ...
    @property
    def via(self) -> str: ...


class Vote(NamedTuple):
    reviewer: str
    label: str
    seq: int


class Votes(msgspec.Struct, array_like=True, gc=False):
    cast: list[Vote] = []
    settled: str | None = None  # by a lead, who saw them
    passed: bool = False  # someone who was asked again could not tell

    @classmethod
    def of(cls, entries: Iterable[AnyEntry]) -> "Votes":
        """Of those that were not taken back, oldest first. Another's label is a correction, and voids earlier votes."""
        votes, first = cls(), None
        for one in (one for one in entries if one.via not in (*OUTCOMES, MAJORITY)):
            if one.kind == "withdrawal" and one.via == "label_studio":  # of one annotation among several
                votes._replace(one)
                first = None
            elif one.kind == "withdrawal":
                votes, first = cls(), None
            elif one.kind == "label" and one.via == "record" and votes.cast:
                votes.settled = one.label
            elif one.kind == "label":
                if votes.settled or (first and first.reviewer != one.reviewer):
                    votes = cls()
                votes._replace(first := one)
            elif one.kind == "second" and not (first and first.reviewer == one.reviewer):
                votes._replace(one)
                votes.passed |= one.label is None and one.via == "queue"
        return votes

    @classmethod
    def read(cls, text: str) -> "Votes":
        return _decode(text)

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def label(self) -> str | None:
        """Of classes with as many votes, the first that was given."""
        return self.settled or next((label for label, _ in self._counts()), None)

    @property
    def is_tied(self) -> bool:
        counts = self._counts()
        return not self.settled and len(counts) > 1 and counts[0][1] == counts[1][1]

    def _counts(self) -> list[tuple[str, int]]:
        return Counter(vote.label for vote in self.cast).most_common(2)

    def _replace(self, said: AnyEntry) -> None:
        place = next((at for at, vote in enumerate(self.cast) if vote.reviewer == said.reviewer), len(self.cast))
        self.cast[place : place + 1] = [Vote(said.reviewer, said.label, said.seq)] if said.label else []


_decode = msgspec.json.Decoder(Votes).decode
