"""The history as SQL sees it: each verdict once, with its record, and for each record the label that stands."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import NamedTuple

import pyarrow as pa

from monitor.history.archive import LABELS, SAME_VERDICT, Archive, Part, Query
from monitor.labels import rule
from monitor.labels.database import existing, is_at_hand
from monitor.labels.erasure import erased_digests
from monitor.labels.errors import DatabaseUnusable
from monitor.labels.log import Entry
from monitor.labels.outbox import unarchived
from monitor.messages.record import STEM_BITS
from monitor.settings import Settings
from monitor.snapshots.store import Store
from reference.stats import ModelVersion, by_age, usable_labels

log = logging.getLogger(__name__)

SOURCES = ["topic", *rule.OUTCOMES]
_MOST_CLASSES, _STAMP_BITS = 10_000, 20
_SAME_REQUEST_SECONDS = 600  # within which an earlier release, whose digests have no stem, took an id for one record
_SHADOW_SECONDS = 12 * 3_600  # a version that judges a record later than that after another has served it anew


class Span(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None  # which is left out
    days: frozenset[date] | None = None  # if only some of them are meant

    def parts(self, parts: Sequence[Part]) -> list[Part]:
        since, until, days = self
        within = (
            one for one in parts if (not since or one.day >= since.date()) and (not until or one.day <= until.date())
        )
        return [one for one in within if days is None or one.day in days]

    def condition(self, column: str = "time") -> str:
        ends = ((">=", self.since), ("<", self.until))
        parts = [f"{column} {side} '{end.isoformat()}'" for side, end in ends if end]
        days = [f"{column}::DATE::VARCHAR IN {sorted(map(str, self.days))}"] if self.days else []
        return " AND ".join(parts + days or ["true"])


ALL_TIME = Span()


def known_classes(settings: Settings) -> set[str]:
    """Besides those that the history shows the model to serve."""
    store = Store(settings.snapshots)
    manifest = store.manifest(active) if (active := store.active()) else None
    return {*settings.reference.classes, *((*manifest.classes, *manifest.inputs.classes) if manifest else ())}


def open_history(settings: Settings, *, in_curator: bool = False) -> Archive:
    """Where the curator's database is at hand, the labels that it has yet to hand over count too."""

    def on_their_way() -> pa.Table:
        try:
            with existing(settings.state.place) as database, database.read() as db:
                return label_rows(unarchived(db))
        except DatabaseUnusable as error:
            log.warning("The newest labels may be missing. %s", error)
            return label_rows([])

    archive = Archive(settings.history, in_curator=in_curator)
    if is_at_hand(settings.state.place):
        archive.unarchived = on_their_way
    return archive


def erased_ids(settings: Settings) -> set[bytes]:
    """The curator's database may know of the latest before the store does."""
    erased = Store(settings.snapshots).erased()
    if not is_at_hand(settings.state.place):
        return erased
    with existing(settings.state.place) as database, database.read() as db:
        return erased | erased_digests(db)


def label_rows(entries: Sequence[Entry]) -> pa.Table:
    rows = [
        one._asdict()
        | {"digest": one.digest or None, "source": one.source, "reviewer": one.reviewer or None}
        | {"labeled_at": round(1e6 * one.at), "received_at": round(1e6 * one.received)}
        for one in entries
    ]
    return pa.Table.from_pylist(rows, LABELS)


class Views:
    """The files are listed once, so all that is asked of it speaks of one moment.

    Its verdicts are those in `span`, and with an id that meets the condition `of_id`. `known` are classes besides those
    that these verdicts predict.
    """

    def __init__(self, query: Query, known: Collection[str], span: Span = ALL_TIME, of_id: str = "true") -> None:
        query.db.register("unarchived", query.archive.unarchived())  # first, or one that is handed over now is missed
        label_parts, all_parts = query.archive.parts("labels"), query.archive.parts("verdicts")
        self.query, self.parts, self._of_id = query, span.parts(all_parts), of_id
        self.rows, self.whole = (
            query.source("verdicts", self.parts),
            query.source("verdicts", all_parts),
        )  # with repeats
        self.labels = f"""(
            SELECT * REPLACE (coalesce(digest, 0) AS digest, coalesce(received_at, labeled_at) AS received_at)
            FROM (FROM {query.source("labels", label_parts)} UNION ALL BY NAME FROM unarchived)
            WHERE {of_id} AND NOT {query.is_undone()})"""
        self._name_classes(known)
        self._tell_records_apart(is_whole=self.parts == all_parts)
        self.verdicts = self._each_once()
        self._apply_the_rule()
        # With `label` (null without a usable one), `label_source`, `is_unknown` and `stamp`.
        self.labeled = f"""(
            SELECT verdicts.*, label, stamp, {source("stamp")} AS label_source, {code("stamp")} = 1 AS is_unknown
            FROM {self.verdicts} AS verdicts LEFT JOIN standing USING (record)
            LEFT JOIN classes ON code = {code("stamp")})"""

    def _name_classes(self, known: Collection[str]) -> None:
        """Makes the table `classes`, of the labels that count. Code 0 is a withdrawal, and 1 any other label."""
        served = f"SELECT DISTINCT prediction FROM {self.rows} WHERE decision <> 'invalid' LIMIT {_MOST_CLASSES}"
        given = f"SELECT label FROM {self.labels} GROUP BY ALL ORDER BY count(*) DESC, label LIMIT {_MOST_CLASSES}"
        self.classes = sorted({*known, *(name for (name,) in self.query.rows(served) if name)})
        new = usable_labels((name for (name,) in self.query.rows(given)), self.classes) - set(self.classes)
        self.query.rows(
            "CREATE TEMP TABLE classes AS SELECT unnest(?::VARCHAR[]) AS label, unnest(range(2, ?)) AS code",
            *([*self.classes, *sorted(new)], 2 + len(self.classes) + len(new)),
        )

    def _tell_records_apart(self, *, is_whole: bool) -> None:
        """Makes the table `kin`, of the ids that occur more than once, whenever that was. Most do not.

        Verdicts with one stem are of one record, unless one version of the model has it under two digests.
        """
        valid = f"{self.whole} WHERE decision <> 'invalid' AND {self._of_id}"
        in_span = "true" if is_whole else f"hash(id) IN (SELECT hash(id) FROM {self.rows})"
        ((count,),) = self.query.rows(
            f"""CREATE TEMP TABLE repeated AS
                SELECT hash(id) AS name FROM {valid} AND {in_span} GROUP BY ALL HAVING count(*) > 1"""
        )
        ages = [one.name for one in by_age(self.versions())] if count else []
        self.query.rows(
            f"""CREATE TEMP TABLE kin AS
                WITH seen AS (
                    SELECT id, digest, model_version, min(epoch(time)) AS time, digest >> {STEM_BITS} AS stem,
                           list_position({self.query.value(ages)}::VARCHAR[], model_version) AS age
                    FROM {valid} AND {count > 0} AND hash(id) IN (FROM repeated) GROUP BY id, digest, model_version
                ), counted AS (
                    SELECT *, count(*) OVER (PARTITION BY id, stem, model_version) > 1 OR stem = 0 AND
                              max(time) OVER own - min(time) OVER own > {_SAME_REQUEST_SECONDS} AS is_split
                    FROM seen WINDOW own AS (PARTITION BY id, stem)
                ), keyed AS (
                    SELECT *, hash(id, if(bool_or(is_split) OVER (PARTITION BY id, stem), digest, stem)) AS record
                    FROM counted
                ), firsts AS (
                    SELECT record, min(time) AS first,
                           if(row_number() OVER own = 1, lead(min(time)) OVER own, min(min(time)) OVER own) AS rival
                    FROM keyed GROUP BY id, record WINDOW own AS (PARTITION BY id ORDER BY min(time))
                )
                SELECT id, digest, model_version AS version, record, first, rival, coalesce(age > min(age) OVER (
                    PARTITION BY record ORDER BY time
                    RANGE BETWEEN {_SHADOW_SECONDS} PRECEDING AND {_SHADOW_SECONDS} FOLLOWING
                ), false) AS is_shadow
                FROM keyed JOIN firsts USING (record)"""
        )

    def versions(self, span: Span = ALL_TIME) -> list[ModelVersion]:
        """The busiest first, of those that judged a record in `span`. Which came first may lie before it."""
        found = self.query.rows(
            f"""SELECT model_version, epoch(min(time)), count(*) FROM {self.whole} WHERE decision <> 'invalid'
                GROUP BY ALL HAVING count() FILTER ({span.condition()}) > 0
                ORDER BY -count(*), model_version LIMIT 1000"""
        )
        return [ModelVersion(*row) for row in found]

    def _with_records(self, rows: str) -> str:
        """An invalid verdict is of no record."""
        return f"""(
            SELECT own.*, if(decision = 'invalid', NULL, coalesce(record, hash(own.id))) AS record, rival,
                   coalesce(first, epoch(time)) AS first, coalesce(is_shadow, false) AS is_shadow
            FROM {rows} AS own LEFT JOIN kin
            ON own.id = kin.id AND own.digest = kin.digest AND model_version IS NOT DISTINCT FROM version)"""

    def _each_once(self) -> str:
        """Only a day that is not yet one merged file can hold a repeat."""
        files = Counter(part.day for part in self.parts)
        mixed = self.query.source("verdicts", [one for one in self.parts if files[one.day] > 1 or not one.is_merged])
        ((count,),) = self.query.rows(
            f"""CREATE TEMP TABLE repeats AS SELECT filename, file_row_number FROM {mixed}
                WHERE {self._of_id} AND (hash(id) IN (FROM repeated) OR hash(id) IN (
                    SELECT hash(id) FROM {mixed} WHERE decision = 'invalid'))
                QUALIFY row_number() OVER ({SAME_VERDICT}) > 1"""
        )
        once = "ANTI JOIN repeats USING (filename, file_row_number)" if count else ""
        return self._with_records(f"(FROM {self.rows} {once} WHERE {self._of_id})")

    def _apply_the_rule(self) -> None:
        """Makes the table `standing`. A stamp also holds the class and the source, which is cheaper than text."""
        self.query.db.execute(
            f"""CREATE TEMP VIEW said AS
                SELECT own.*, source AS via, epoch(received_at) AS received,
                       (epoch_us(labeled_at)::HUGEINT << {_STAMP_BITS}) + (label IS NOT NULL)::INT
                       + (list_position({SOURCES}, source) << 1)
                       + (coalesce(code, (label IS NOT NULL)::INT) << 3) AS stamp
                FROM {self.labels} AS own LEFT JOIN classes USING (label);
                CREATE TEMP VIEW judged AS
                SELECT hash(id) AS record, id, digest, 0.0 AS time, NULL::DOUBLE AS rival FROM {self.rows}
                WHERE decision <> 'invalid' AND {self._of_id} AND hash(id) NOT IN (FROM repeated)
                UNION ALL SELECT record, id, digest, first, rival FROM kin;
                CREATE TEMP VIEW matched AS {rule.MEANT_SQL};
                CREATE TEMP TABLE standing AS FROM ({rule.STANDING_SQL}) WHERE stamp IS NOT NULL"""
        )

    def ambiguous(self) -> int:
        """How many labels could mean several records."""
        shared = "(SELECT id FROM kin WHERE rival IS NOT NULL)"
        if not self.query.rows(f"FROM {shared} LIMIT 1"):
            return 0
        ((count,),) = self.query.rows(
            f"""SELECT count(DISTINCT (id, stamp)) FROM said SEMI JOIN {shared} USING (id)
                ANTI JOIN (FROM matched SEMI JOIN {shared} USING (id)) USING (id, stamp)
                WHERE digest = 0 AND label IS NOT NULL"""
        )
        return int(count)

    def member(self, name: str) -> str:
        """SQL for a key of a verdict's context or features, as text. Whole numbers lose their ".0"."""
        places = [place for place in ("context", "features") if name.startswith(f"{place}.")]
        keys = [("context", name), ("features", name), *((place, name[len(place) + 1 :]) for place in places)]
        pointers = ((place, "/" + key.replace("~", "~0").replace("/", "~1")) for place, key in keys)
        found = ", ".join(f"json_extract_string({place}, {self.query.value(pointer)})" for place, pointer in pointers)
        return f"nullif(left(regexp_replace(coalesce({found}), '^(-?[0-9]+)[.]0+$', '\\1'), 256), '')"


def code(stamp: str) -> str:
    return f"(({stamp} & {2**_STAMP_BITS - 1})::INT >> 3)"


def source(stamp: str) -> str:
    return f"{SOURCES}[({stamp} & 7)::INT >> 1]"


def seconds(stamp: str) -> str:
    return f"({stamp} >> {_STAMP_BITS})::DOUBLE / 1e6"
