"""Keeps the database within its age and size. A person's label is the last thing to go."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from monitor.labels.database import Database
from monitor.labels.marks import note_change
from monitor.settings import StateSettings
from reference.core import chunks

KINDS = ("audit", "review", "unmatched_label", "bulk_label", "review_label", "audit_label")
STEP, _MOST_CHOSEN = 200, 200_000  # records that are deleted in one transaction, and chosen by one query
_RESERVE = 0.1  # of the room, for each of the two queues. Labels that nobody gave by hand cannot take it.

_ALONE = "FROM labels WHERE id NOT IN (SELECT id FROM records)"
_UNLABELED = "id NOT IN (SELECT id FROM labels WHERE label NOT NULL) AND id NOT IN (SELECT id FROM in_transit)"
_UNTOUCHED = "id NOT IN (SELECT id FROM holds UNION SELECT id FROM in_transit)"  # nobody is at it, or just was
# The last in line go first, so that what is left is still a random sample.
_WAITING_AUDITS = f"SELECT id FROM records WHERE waiting AND audit AND {_UNTOUCHED} ORDER BY normal, asked, ticket DESC"
_WAITING_REVIEWS = f"SELECT id FROM records WHERE waiting AND NOT audit AND {_UNTOUCHED} ORDER BY seq"
_SET_ASIDE = (
    f"SELECT id FROM records WHERE (thinned OR reused) AND NOT (waiting OR normal) AND {_UNLABELED} ORDER BY seq"
)
_AFTER_THE_QUEUES = (
    f"SELECT id {_ALONE} AND (reviewer IS NULL OR label IS NULL) ORDER BY body NOT NULL, labeled_at",
    f"SELECT id FROM records WHERE {_UNLABELED} ORDER BY seq",
    f"""SELECT id FROM (SELECT id, scored_at AS at FROM records WHERE NOT audit
                        UNION ALL SELECT id, labeled_at {_ALONE}) ORDER BY at""",
    "SELECT id FROM records ORDER BY seq",
)
_KIND = """
    SELECT CASE WHEN seq IS NULL THEN CASE WHEN label IS NULL THEN NULL WHEN labels.body IS NULL THEN 'unmatched_label'
                                           ELSE 'bulk_label' END
                ELSE iif(audit, 'audit', 'review') || iif(label IS NULL, '', '_label') END,
           iif(asked AND label IS NULL AND digest NOT NULL, stretch, NULL)
    FROM (SELECT ? AS id) LEFT JOIN records USING (id) LEFT JOIN labels USING (id)"""


Forgotten = tuple[str, Counter[str]]  # the cause, "age" or "size", and how many of each kind


def prune(database: Database, settings: StateSettings, now: float, step: int = STEP) -> Iterator[Forgotten]:
    """A short transaction for each `next`. What goes is chosen on another connection, so the page never waits long."""
    with closing(database.connect()) as reader:

        def forget(cause: str, ids: list[tuple[str]], *, labeled_too: bool) -> Iterator[Forgotten]:
            for part in chunks(len(ids), step):
                with database.transaction() as db:
                    kinds = _forget(db, ids[part], labeled_too=labeled_too)
                yield cause, kinds

        def make_room(query: str) -> Iterator[Forgotten]:
            while (excess := min(_room(reader, settings)[1], _MOST_CHOSEN)) > 0 and (
                ids := reader.execute(f"{query} LIMIT {excess}").fetchall()
            ):
                yield from forget("size", ids, labeled_too=_UNLABELED not in query)

        oldest = now - settings.retention_days * 86_400
        for query in ("SELECT id FROM records WHERE scored_at < ?", f"SELECT id {_ALONE} AND labeled_at < ?"):
            while ids := reader.execute(f"{query} LIMIT {_MOST_CHOSEN}", [oldest]).fetchall():
                yield from forget("age", ids, labeled_too=True)
        if _room(reader, settings)[1] > 0:
            yield from make_room(_SET_ASIDE)
            while ids := _longer_queues(reader, settings):
                yield from forget("size", ids, labeled_too=False)
            for query in _AFTER_THE_QUEUES:
                yield from make_room(query)
    with database.transaction() as db:
        first = "(SELECT stretch FROM records INDEXED BY audits WHERE audit ORDER BY seq LIMIT 1)"
        db.execute(f"DELETE FROM stretches WHERE number < coalesce({first}, (SELECT max(number) FROM stretches))")
        db.execute("DELETE FROM traffic WHERE stretch < (SELECT min(number) FROM stretches)")
    while database.shrink(step):  # the log may also still hold what was erased
        yield "size", Counter()


def _longer_queues(db: sqlite3.Connection, settings: StateSettings) -> list[tuple[str]]:
    """The waiting records to give up. The longer queue gives way first, so that neither pushes the other out."""
    room, excess = _room(db, settings)
    if excess <= 0:
        return []
    audits, reviews = db.execute("SELECT total(audit), total(NOT audit) FROM records WHERE waiting").fetchone()
    left, ids = audits + reviews - excess, []
    for query, own, other in ((_WAITING_AUDITS, audits, reviews), (_WAITING_REVIEWS, reviews, audits)):
        kept = max(left - other, (left + (query is _WAITING_AUDITS)) // 2, int(_RESERVE * room))
        ids += db.execute(f"{query} LIMIT ?", [int(min(max(0, own - kept), _MOST_CHOSEN))]).fetchall()
    return ids


def _room(db: sqlite3.Connection, settings: StateSettings) -> tuple[int, int]:
    """About how many records fit, and how many are too many."""
    count, size = db.execute(
        f"""SELECT (SELECT count(*) FROM records) + (SELECT count(*) {_ALONE}),
                   (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    ).fetchone()
    room = min(settings.max_records, int(count * settings.max_megabytes * 1e6 / size))
    return room, count - room


def _forget(db: sqlite3.Connection, ids: list[tuple[str]], *, labeled_too: bool) -> Counter[str]:
    if not labeled_too:  # a label may have come since they were chosen
        ids = [
            one for one in ids if not db.execute("SELECT 1 FROM labels WHERE id = ? AND label NOT NULL", one).fetchone()
        ]
    found = [db.execute(_KIND, one).fetchone() for one in ids]
    # A skipped audit goes on counting against its stretch, or forgetting it would flatter the certificate.
    skipped = Counter(stretch for _, stretch in found if stretch is not None)
    db.executemany("UPDATE stretches SET forgotten = forgotten + ?2 WHERE number = ?1", skipped.items())
    db.executemany("DELETE FROM records WHERE id = ?", ids)
    if db.executemany("DELETE FROM labels WHERE id = ?", ids).rowcount > 0:
        note_change(db)
    return Counter(kind for kind, _ in found if kind)
