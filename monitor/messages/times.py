"""A time as a person writes it in a flag or an address."""

import re
from datetime import UTC, datetime, timedelta

from reference.core import InputError, quoted

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def read_time(text: str | None, name: str) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise; or so long ago, as in 36h, 7d or 4w.

    >>> str(read_time("2026-03-02T14:05+02:00", "--since"))
    '2026-03-02 12:05:00+00:00'
    """
    if not text:
        return None
    if ago := re.fullmatch(r"(\d{1,4})([hdw])", text):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        moment = datetime.fromisoformat(text)
        if moment.year >= 1970:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{name} is a time such as 2026-03-02, 2026-03-02T14:05Z or 7d; got {quoted(text)}.")
