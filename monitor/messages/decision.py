"""The final decision on a record, and what a worker tells the curator so that there can be one.

The client imports this, so it imports nothing heavy.
"""

from datetime import datetime
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

DecidedBy = Literal["model", "reviewer", "fallback"]
REASONS = ("deadline", "unreviewed", "cannot_tell", "erased")  # for a fallback


def in_a_path(record_id: str) -> str:
    """Dots too, or an id of ".." would name the path above.

    >>> in_a_path("../a b")
    '%2E%2E%2Fa%20b'
    """
    return quote(record_id, safe="").replace(".", "%2E")


class Decision(Struct, frozen=True):
    id: str
    digest: str
    answer: str | None  # None only for a fallback to a prediction that the record lacks
    decided_by: DecidedBy
    reason: str | None
    decided_at: datetime


class Waiting(Struct, frozen=True):
    """A case that is still open."""

    id: str
    digest: str
    deadline: datetime


class Judgement(Struct, array_like=True, gc=False):
    """A verdict in short. A message on the cases topic is a list of these."""

    id: str
    digest: int
    verdict: str
    answer: str | None  # unless a reviewer gives one
    time: float
    may_be_shadow: bool = False  # a version of the model other than the established one made it
    deadline: float = 0
    stake: float = 0  # what a wrong `answer` costs, times the chance of that
    content: int | None = None  # the same for records that differ only in their id
