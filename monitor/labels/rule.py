"""Which record a label means, and which label stands. The database and the history both run these two queries."""

from sqlalchemy import ColumnElement, FromClause, case, column, func, select, table, union_all
from sqlalchemy.dialects import postgresql

from monitor.labels.schema import AnySelect
from monitor.messages.record import NO_DIGEST

IMPORT, PRESUMED = OUTCOMES = "import", "presumed"  # the `via` of a label that is no reading


def meant(labels: FromClause, records: FromClause, *wanted: str) -> AnySelect:
    """The `wanted` columns of the labels that mean a record, and that `record`.

    A label with a digest means the record that has it. One without means the only record with its id, or the one that
    was the only one when the label came. `rival` is the time of the earliest other record with a record's id.
    """
    label, record = labels.c, records.c
    pairs = select(record.record, *(label[name] for name in wanted)).join_from(labels, records, label.id == record.id)
    was_alone = (record.time <= label.received) & (label.received < record.rival)
    may_be_first = record.rival.is_(None) | (record.time < record.rival)  # implied, but it keeps the join small
    both = union_all(
        pairs.where(label.digest != NO_DIGEST, label.digest == record.digest),
        pairs.where(label.digest == NO_DIGEST, may_be_first, record.rival.is_(None) | was_alone),
    )
    return select(both.subquery("meant"))


def standing(labels: FromClause) -> AnySelect:
    """For each `record`, the `stamp` of the label that stands, if any does.

    The latest imported outcome stands. Without one, the latest reading does, unless it was withdrawn. A presumed label
    comes last. A stamp is a number that grows with the time of a label or a withdrawal, and is odd for a label.
    """
    own = labels.c

    def latest(among: ColumnElement[bool]) -> ColumnElement[int]:
        return func.max(case((among, own.stamp)))

    read = latest(own.via.not_in(OUTCOMES))
    stamp = func.coalesce(
        latest(own.via == IMPORT), case((read.bitwise_and(1) == 1, read)), latest(own.via == PRESUMED)
    )
    return select(own.record, stamp.label("stamp")).group_by(own.record)


def _as_text(query: AnySelect) -> str:
    return str(query.compile(dialect=postgresql.dialect(), compile_kwargs={"literal_binds": True}))  # type: ignore[no-untyped-call]


def _view(name: str, columns: str) -> FromClause:
    return table(name, *map(column, columns.split()))


# For DuckDB, which has views of these names.
_labels = _view("said", "id digest received via stamp")
MEANT_SQL = _as_text(meant(_labels, _view("judged", "record id digest time rival"), "id", "digest", "via", "stamp"))
STANDING_SQL = _as_text(standing(_view("matched", "record via stamp")))
