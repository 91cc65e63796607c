"""What the desk does unasked: it lets old reviews expire, and keeps its gauges current."""

import logging
import sqlite3

from monitor.labels import second_opinions, transit
from monitor.labels.desk import Desk
from monitor.labels.desk_metrics import DeskMetrics

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 2


def keep_up(desk: Desk, metrics: DeskMetrics) -> None:
    try:
        metrics.unsent.set(transit.unsent(desk.database))
        with desk.database.transaction() as db:
            metrics.disputed.set(second_opinions.disputed(db))
            if capacity := desk.dispatch.capacity:
                metrics.capacity.set({("day",): capacity, ("left",): desk.dispatch.room(db) or 0})
            expired = desk.dispatch.tidy(db)
        metrics.expired.inc(expired)
    except sqlite3.OperationalError as error:  # the curator's loop counts this, and says what it means
        log.debug("The desk's upkeep is tried again: %s", error)
