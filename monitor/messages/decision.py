"""The final decision on a record, and what a worker tells the curator so that there can be one.

The client imports this, so it imports nothing heavy.
"""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import quote

from msgspec import Struct

from monitor.messages.fields import about, one_of

DecidedBy = Literal["model", "reviewer", "fallback"]
_DECIDERS = one_of(
    model="The record was accepted, and is decided at once.",
    reviewer="A person answered, and `cases.undo_seconds` have passed. Another tool's label counts too.",
    fallback="No answer came.",
)
_REASONS = {
    "deadline": "Nobody answered in time.",
    "unreviewed": "The review budget had no room for it, so it is decided at once.",
    "cannot_tell": "The reviewer could not tell, and no lead has opened the team page in the last ten minutes.",
    "erased": "The record was erased while it waited.",
}
REASONS = tuple(_REASONS)  # for a fallback


def in_a_path(record_id: str) -> str:
    """Dots too, or an id of ".." would name the path above.

    >>> in_a_path("../a b")
    '%2E%2E%2Fa%20b'
    """
    return quote(record_id, safe="").replace(".", "%2E")


class Decision(Struct, frozen=True):
    id: Annotated[str, about("The record's id.")]
    digest: Annotated[str, about("As in its verdict.")]
    answer: Annotated[
        str | None,
        about(
            "The class to act on; a reviewer may name a new one. Null for a fallback to a prediction that is missing."
        ),
    ]
    decided_by: Annotated[DecidedBy, _DECIDERS, about("Who gave the answer.")]
    reason: Annotated[str | None, one_of(**_REASONS), about("For a fallback, why. Otherwise null.")]
    decided_at: Annotated[datetime, about("RFC 3339, in UTC.")]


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
