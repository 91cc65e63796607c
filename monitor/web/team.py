"""The lead's page: the queue, each reviewer's pace, agreement, and what waits for a decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from monitor.labels import days, second_opinions, team
from monitor.labels.desk import Desk
from monitor.labels.team import Pair
from monitor.settings import Settings
from monitor.web.records import ROWS, site_page
from reference.stats import share_interval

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

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/team")
        def show(request: Request) -> Response:
            return site_page("team", self.settings, request, **self._figures())

        return router

    def _figures(self) -> dict[str, object]:
        desk, now = self.desk, self.desk.clock()
        today = datetime.combine(date.fromtimestamp(now), time())
        midnights = [(today - timedelta(back)).timestamp() for back in range(PACE_DAYS)]
        with desk.database.transaction() as db:
            reviewers, pairs = team.reviewers(db), team.pairs(db, now - AGREEMENT_DAYS * 86_400)
            figures = {
                "days": [days.day(db, midnight) for midnight in midnights],
                "disputed": second_opinions.disputed(db),
                "disputes": team.disputes(db, ROWS),
                "undecided": team.undecided(db, ROWS),
            }
        paces = []
        for name in reviewers:  # a transaction each, so that reviewers get their turn in between
            with desk.database.transaction() as db:
                pace = team.pace(db, name, midnights[-1], midnights[0])
            if pace:
                paces.append(
                    (pace, Agreement.of([one for one in pairs if name in (one.first_reviewer, one.second_reviewer)]))
                )
        sizes = desk.queue.sizes()
        return figures | {
            "waiting": sum(count for _, count, _ in sizes),
            "oldest": min((since for _, _, since in sizes), default=None),
            "capacity": desk.dispatch.capacity,
            "wait_days": desk.dispatch.wait_days,
            "paces": sorted(paces, key=lambda pair: -pair[0].labels),
            "agreement": Agreement.of(pairs),
            "second_rate": self.settings.review.second_opinion_rate,
            "agreement_days": AGREEMENT_DAYS,
        }
