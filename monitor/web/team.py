"""The lead's page: the queue, the error, each reviewer's pace and accuracy, and what waits for a decision."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from monitor.labels import browsing, cases, queue, reviewers
from monitor.labels.browsing import Pair
from monitor.labels.desk import Desk
from monitor.labels.errors import DatabaseUnavailable
from monitor.settings import Settings
from monitor.web.classes import Classes
from monitor.web.records import ROWS, site_page
from reference.stats import Headline, share_interval

PACE_DAYS, AGREEMENT_DAYS = 7, 30


class Agreement(NamedTuple):
    agreed: int
    pairs: int
    interval: tuple[float, float]

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Agreement | None":
        agreed = sum(pair.first_label == pair.second_label for pair in pairs)
        return cls(agreed, len(pairs), share_interval(agreed, agreed, len(pairs))) if pairs else None


@dataclass(frozen=True)
class TeamPage:
    settings: Settings
    desk: Desk
    classes: Classes
    headline: Callable[[], Headline | None]

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/team")
        def show(request: Request, before: Annotated[int | None, Query(ge=0, le=2**62)] = None) -> Response:
            if self.settings.topics.cases:
                with suppress(DatabaseUnavailable):
                    self.desk.database.set_facts(lead_seen=self.desk.clock())
            return site_page("team", self.settings, request, **self._figures(before))

        return router

    def _figures(self, before: int | None) -> dict[str, object]:
        desk, now = self.desk, self.desk.clock()
        today = datetime.combine(date.fromtimestamp(now), time())
        midnights = [(today - timedelta(back)).timestamp() for back in range(PACE_DAYS)]
        classes, headline = self.classes.known(), self.headline()
        with desk.database.read() as db:
            waiting, oldest = queue.total(queue.sizes(db))
            pairs = browsing.pairs(db, now - AGREEMENT_DAYS * 86_400)
            figures = {
                "days": [queue.day(db, midnight) for midnight in midnights],
                "measured": reviewers.measured(db, now - AGREEMENT_DAYS * 86_400, classes),
                "cases": cases.summary(db, now - 86_400) if self.settings.topics.cases else None,
                "disputed": browsing.disputed(db),
                "disputes": browsing.disputes(db, ROWS),
                "undecided": browsing.undecided(db, ROWS + 1, before),
                "most": ROWS,
            }
            paces = [
                (pace, Agreement.of([one for one in pairs if name in (one.first_reviewer, one.second_reviewer)]))
                for name in browsing.names(db, "reviewer")
                if (pace := browsing.pace(db, name, midnights[-1], midnights[0]))
            ]
        return figures | {
            "headline": headline,
            "basis": headline and headline.basis(datetime.fromtimestamp(now, UTC)),
            "waiting": waiting,
            "oldest": oldest,
            "capacity": desk.queue.capacity,
            "wait_days": desk.queue.wait_days,
            "paces": sorted(paces, key=lambda pair: -pair[0].labels),
            "agreement": Agreement.of(pairs),
            "second_rate": self.settings.review.second_opinion_rate,
            "agreement_days": AGREEMENT_DAYS,
        }
