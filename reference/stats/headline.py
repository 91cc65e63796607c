"""The one figure of the model's error that the dashboard, the site and the report lead with."""

from datetime import datetime
from typing import Literal

from reference.core.schema import Frozen
from reference.stats.estimate import Interval

Evidence = Literal["outcomes", "checked_readings", "readings"]
_WORDS: dict[Evidence, str] = {
    "outcomes": "It rests on outcomes",
    "checked_readings": "It rests on reviewers' labels, with their measured mistakes allowed for",
    "readings": "It rests on labels that nothing has checked, so it includes any mistakes of the reviewers",
}
_AS_FRESH_SECONDS = 86_400


class Headline(Frozen):
    error: Interval
    accepted_error: Interval | None = None
    rests_on: Evidence
    until: datetime  # the time of the newest record behind it

    def sentence(self, now: datetime) -> str:
        lower, estimate, upper = self.error
        return f"The error is {estimate:.1%} ({lower:.1%} to {upper:.1%}). {self.basis(now)}"

    def basis(self, now: datetime) -> str:
        hours = (now - self.until).total_seconds() / 3_600
        age = f"{hours / 24:,.0f} days" if hours >= 48 else f"{hours:.0f} hours" if hours >= 2 else "under 2 hours"
        return f"{_WORDS[self.rests_on]}. Its newest record is {age} old."


def best_headline(audited: Headline | None, realised: Headline | None) -> Headline | None:
    """Outcomes outrank readings, but old ones say nothing of today, so they only stand in where the audit is silent."""
    if not (audited and realised):
        return audited or realised
    is_as_fresh = (audited.until - realised.until).total_seconds() <= _AS_FRESH_SECONDS
    return realised if realised.rests_on == "outcomes" and is_as_fresh else audited
