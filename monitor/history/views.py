"""The history as SQL sees it: each verdict once, and for each id the label that stands."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from monitor.history.archive import SAME_VERDICT, SOURCES, Part, Query
from monitor.settings import Settings
from monitor.snapshots.store import Store


class Span(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None  # which is left out

    def parts(self, parts: Sequence[Part]) -> list[Part]:
        since, until = self
        return [
            one for one in parts if (not since or one.day >= since.date()) and (not until or one.day <= until.date())
        ]

    def condition(self, column: str = "time") -> str:
        ends = ((">=", self.since), ("<", self.until))
        return " AND ".join([f"{column} {side} '{end.isoformat()}'" for side, end in ends if end] or ["true"])


def known_classes(settings: Settings) -> set[str]:
    """Besides those that the history shows the model to serve."""
    store = Store(settings.snapshots)
    manifest = store.manifest(active) if (active := store.active()) else None
    return {*settings.reference.classes, *((*manifest.classes, *manifest.inputs.classes) if manifest else ())}


class Views:
    """The files are listed once, so all that is asked of it speaks of one moment."""

    def __init__(self, query: Query, parts: Sequence[Part] | None = None) -> None:
        self.query, self.parts = query, query.archive.parts("verdicts") if parts is None else parts
        self.labels = query.source("labels", query.archive.parts("labels"))
        self.rows = query.source("verdicts", self.parts)  # with repeats
        self._repeats: dict[str, str] = {}

    def verdicts(self, of_id: str = "true") -> str:
        """Those whose id meets a condition. Only a day that is not yet one merged file can hold a repeat."""
        if of_id not in self._repeats:
            files, name = Counter(part.day for part in self.parts), f"repeats_{len(self._repeats)}"
            mixed = self.query.source(
                "verdicts", [one for one in self.parts if files[one.day] > 1 or not one.is_merged]
            )
            ((count,),) = self.query.rows(
                f"""CREATE TEMP TABLE {name} AS SELECT filename, file_row_number FROM {mixed}
                    WHERE {of_id} AND hash(id) IN (
                        SELECT hash(id) FROM {mixed} WHERE {of_id} GROUP BY ALL HAVING count(*) > 1)
                    QUALIFY row_number() OVER ({SAME_VERDICT}) > 1"""
            )
            self._repeats[of_id] = f"ANTI JOIN {name} USING (filename, file_row_number)" if count else ""
        return f"(SELECT * FROM {self.rows} {self._repeats[of_id]} WHERE {of_id})"

    def name_classes(self, known: Collection[str], *, served: bool = True) -> list[str]:
        """Makes the table `classes`, which `standing` needs. Code 0 is a withdrawn label, and 1 an unknown class."""
        sql = f"SELECT DISTINCT prediction FROM {self.rows} WHERE decision <> 'invalid' LIMIT 10000"
        names = sorted({*known, *(name for (name,) in (self.query.rows(sql) if served else ()) if name)})
        self.query.rows(
            "CREATE TEMP TABLE classes AS SELECT unnest(?::VARCHAR[]) AS label, unnest(range(2, ?)) AS code",
            *(names, 2 + len(names)),
        )
        return names

    def stamped(self, of_id: str = "true") -> str:
        """Every label with its time, class and source packed in one number, whose greatest is the latest.

        That is far cheaper to keep for each id than text. A presumed label ranks below every other.
        """
        return f"""(
            SELECT *, (epoch_ms(labeled_at) >> if(source = 'presumed', 10, 0) << 18)
                      + (coalesce(code, (label IS NOT NULL)::INT) << 2)
                      + list_position({list(SOURCES)}, source) AS stamp
            FROM {self.labels} LEFT JOIN classes USING (label) WHERE {of_id})"""

    def standing(self, of_id: str = "true") -> str:
        """For each id, the `stamp` that stands, and the `imported` one. A withdrawal takes back only the topic's."""
        return f"""(
            SELECT id, greatest(if({code("sent")} = 0, NULL, sent), imported) AS stamp, imported
            FROM (SELECT id, max(if(source = 'topic', stamp, NULL)) AS sent,
                             max(if(source = 'topic', NULL, stamp)) AS imported
                  FROM {self.stamped(of_id)} GROUP BY id))"""

    def labeled(self, of_id: str = "true") -> str:
        """The verdicts, with `label` (null without a usable one), `label_source`, `is_unknown` and `stamp`."""
        return f"""(
            SELECT verdicts.*, label, stamp, {source("stamp")} AS label_source, {code("stamp")} = 1 AS is_unknown
            FROM {self.verdicts(of_id)} AS verdicts LEFT JOIN {self.standing(of_id)} USING (id)
            LEFT JOIN classes ON code = {code("stamp")})"""

    def member(self, name: str) -> str:
        """SQL for a key of a verdict's context or features, as text. Whole numbers lose their ".0"."""
        places = [place for place in ("context", "features") if name.startswith(f"{place}.")]
        keys = [("context", name), ("features", name), *((place, name[len(place) + 1 :]) for place in places)]
        pointers = ((place, "/" + key.replace("~", "~0").replace("/", "~1")) for place, key in keys)
        found = ", ".join(f"json_extract_string({place}, {self.query.value(pointer)})" for place, pointer in pointers)
        return f"nullif(left(regexp_replace(coalesce({found}), '^(-?[0-9]+)[.]0+$', '\\1'), 256), '')"


def code(stamp: str) -> str:
    return f"(({stamp} >> 2) & 65535)"


def source(stamp: str) -> str:
    return f"{list(SOURCES)}[{stamp} & 3]"
