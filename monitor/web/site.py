"""Puts the review site of one monitor together."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from fastapi import APIRouter

from monitor.labels.database import Database
from monitor.labels.desk import UPKEEP_SECONDS, Desk
from monitor.labels.metrics import DeskMetrics
from monitor.labels.outbox import Sender
from monitor.loops import Loops, Periodic
from monitor.metrics import Registry
from monitor.settings import Settings
from monitor.snapshots.follower import Follower
from monitor.transport.base import Transport
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.download import download_router
from monitor.web.label_studio.bridge import ROUND_SECONDS, Bridge, retire
from monitor.web.label_studio.client import LabelStudio
from monitor.web.records import RecordPages
from monitor.web.review import Requests
from monitor.web.team import TeamPage
from reference.stats import Headline


def open_review_site(
    settings: Settings,
    database: Database,
    led: Database | None,
    transport: Transport,
    follower: Follower,
    notices: Callable[[], list[str]],
    headline: Callable[[], Headline | None],
    registry: Registry,
    loops: Loops,
    stack: ExitStack,
) -> list[APIRouter]:
    """`notices` are sentences for the top of the page, such as how many labels are still needed.

    Only the leading curator has `led`, and does the work that nobody asks for.
    """
    metrics = DeskMetrics(registry)
    desk = Desk(settings, database, metrics)
    cards, classes = CardBuilder(database, follower, settings), Classes(settings, database, follower)
    sender = Sender(database, stack.enter_context(closing(transport.sink())) if led else None, settings.topics.labels)
    loops.add("labels", sender.step, watched=False)
    recount = Periodic("Counting the queue", desk.recount, 0, multiple=50)
    recount()  # before any request, each of which would count it
    loops.add("queue", recount, UPKEEP_SECONDS, watched=False)
    if led:
        loops.add("desk", Periodic("The desk's upkeep", desk.keep_up, 0), UPKEEP_SECONDS, watched=False)
    if cards.media.names:
        loops.add("media", cards.read_media, 1, watched=False)
    if settings.cases.fallback:
        loops.add("fallback", Periodic("Checking cases.fallback", classes.check_fallback, 0), 1, watched=False)
    bridge = None
    if led and settings.review.label_studio.url:
        studio = stack.enter_context(closing(LabelStudio(settings.review.label_studio)))
        bridge = Bridge(settings, studio, Desk(settings, led, metrics), cards, classes, metrics)
        loops.add("label studio", bridge.step, ROUND_SECONDS, watched=False)
    elif led:
        retire(led)

    def all_notices() -> list[str]:
        return [*notices(), *filter(None, [classes.problem, bridge.problem if bridge else None])]

    return [
        Requests(settings.api, desk, sender, cards, classes, all_notices, follower.has_looked).router(),
        RecordPages(settings, database, cards.media).router(),
        TeamPage(settings, desk, classes, headline).router(),
        download_router(settings),
    ]
