"""The imports that the history holds, and taking one back. An import is known by its moment."""

from datetime import UTC, datetime
from typing import NamedTuple

from monitor.history import upkeep
from monitor.history.archive import Archive, Query
from monitor.labels.rule import IMPORT, OUTCOMES, PRESUMED
from reference.core import InputError, quoted


class Import(NamedTuple):
    moment: float
    file: str
    outcomes: int
    presumed: int

    @property
    def id(self) -> str:
        return import_id(self.moment)


def import_id(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y%m%d-%H%M%S-%f}"[:-3]


def imports(archive: Archive) -> list[Import]:
    """Oldest first. A row that repeated an earlier import's belongs to that one."""

    def work(query: Query) -> list[Import]:
        found = query.rows(
            f"""SELECT epoch(labeled_at), file, count() FILTER (source = '{IMPORT}'),
                       count() FILTER (source = '{PRESUMED}')
                FROM {query.source("labels", archive.parts("labels"))}
                WHERE source IN {OUTCOMES} AND NOT {query.is_undone()} GROUP BY ALL ORDER BY 1"""
        )
        return [Import(*row) for row in found]

    return archive.query(work)


def undo(archive: Archive, name: str) -> Import:
    """From the first write on, its rows count for nothing, so the labels before it stand again."""
    if (found := next((one for one in imports(archive) if one.id == name), None)) is None:
        raise InputError(f"The history has no import {quoted(name)}. `outcomes list` shows those that it has.")
    archive.undo(found.moment)
    archive.query(upkeep.drop_undone)
    return found
