"""The tables. A change here needs a revision in migrations/versions, and a new `FORMAT`."""

import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    false,
    select,
    text,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite

from reference.core import chunks

FORMAT = 5
_T = TypeVar("_T")
AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]
metadata = MetaData()


class _AnyText(TypeDecorator[str]):
    """PostgreSQL's text cannot hold the character 0. This escape keeps the order, by code point as in SQLite."""

    impl, cache_ok = Text(collation="C"), True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\1", "\1\2").replace("\0", "\1\1")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\1\1", "\0").replace("\1\2", "\1")


_TEXT = Text().with_variant(_AnyText(), "postgresql")


def _serial() -> Column[int]:
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default=text("0"))


def _index(name: str, *columns: Any, where: ColumnElement[bool] | None = None, unique: bool = False) -> None:
    Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


# A row without a `time` is a *stand-in*. It holds the labels that mean no stored record.
records = Table(
    "records",
    metadata,
    _serial(),
    Column("id", _TEXT, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("time", Double),  # its own
    Column("scored_at", Double, nullable=False),  # of a stand-in: the time of its latest label
    Column("rival", Double),  # the time of the earliest other record with its id
    _flag("audit"),
    _flag("accepted"),
    _flag("normal"),  # an operator took the audit as normal
    # queue.py
    _flag("by_risk"),
    _flag("by_ticket"),
    Column("urgency", Double),
    Column("seat", _TEXT),
    Column("held_since", Double),
    Column("held_until", Double),
    _flag("held_for_second"),
    # cases.py, while it is the task of open cases
    Column("priority", Double),
    Column("due", Double),
    # audits.py
    Column("block", BigInteger),
    Column("ticket", Double),
    _flag("asked"),
    _flag("early"),
    # What the log says of it. Only log.py writes these, but `waiting` also changes as it joins or leaves the queue.
    _flag("waiting"),
    Column("label", _TEXT),
    Column("labeled_at", Double),
    Column("word", BigInteger),  # the entry whose label stands, or else the latest withdrawal or "cannot tell"
    Column("brought", BigInteger),  # the latest entry that brought features
    _flag("undecided"),
    Column("dispute", BigInteger),  # the latest reading, while no class has more votes than another
    Column("second_since", Double),  # while a further reading is wanted
    Column("votes", _TEXT),  # as `Votes`, unless the label that stands is the only one
    sqlite_autoincrement=True,
)
_r = records.c
is_stored, has_label = _r.time.is_not(None), _r.label.is_not(None)
is_audit, is_waiting = _r.audit == true(), _r.waiting == true()
_index("records_by_id", _r.id, _r.time)
_index("records_by_scoring", _r.scored_at)
_index("all_audits", _r.seq, where=is_audit)
_index("normal_records", _r.seq, where=_r.normal == true())
_index("stand_ins", _r.id, _r.digest, where=~is_stored, unique=True)
_index("risk_line", _r.urgency, where=_r.waiting & _r.by_risk)
_index("case_line", _r.priority, where=_r.priority.is_not(None))
_index("ticket_line", _r.ticket, where=_r.waiting & _r.by_ticket)
_index("waiting_records", _r.by_ticket, _r.scored_at, where=is_waiting)
_index("second_line", _r.second_since, where=_r.second_since.is_not(None))
_index("seats", _r.seat, where=_r.seat.is_not(None), unique=True)
_index("unasked_audits", _r.block, _r.ticket, where=_r.audit & ~_r.asked)
_index("asked_audits", _r.block, _r.seq, where=_r.asked == true())
_index("labeled_by_age", _r.labeled_at, where=has_label)
_index("labeled_by_block", _r.block, where=has_label & _r.by_risk)
_index("undecided_records", _r.word, where=_r.undecided == true())
_index("with_votes", _r.labeled_at, where=_r.votes.is_not(None))
_index("disputes", _r.dispute, where=_r.dispute.is_not(None))

# A review message for each version of the model that judged a record. An empty version stands for none.
predictions = Table(
    "predictions",
    metadata,
    _serial(),
    Column("record", BigInteger, nullable=False),
    Column("id", _TEXT, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("model_version", _TEXT, nullable=False),
    Column("prediction", _TEXT),
    Column("decision", _TEXT, nullable=False),
    Column("risk", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
_index("predictions_by_key", predictions.c.id, predictions.c.digest, predictions.c.model_version, unique=True)
_index("predictions_by_record", predictions.c.record)

# log.Entry describes the columns. Only `record` ever changes, when it turns out that an entry means another.
label_log = Table(
    "label_log",
    metadata,
    _serial(),
    Column("id", _TEXT, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("kind", _TEXT, nullable=False),
    Column("label", _TEXT),
    Column("reviewer", _TEXT, nullable=False),
    Column("note", _TEXT),
    Column("at", Double, nullable=False),
    Column("received", Double, nullable=False),
    Column("via", _TEXT, nullable=False),
    Column("key", _TEXT),
    Column("seconds", Double),
    _flag("novel"),
    _flag("reread"),
    Column("about", BigInteger),
    Column("record", BigInteger),
    Column("body", LargeBinary),
    sqlite_autoincrement=True,
)
_l = label_log.c
_index("log_by_id", _l.id, _l.digest, _l.at)
_index("log_by_record", _l.record)
_index("log_by_key", _l.key, where=_l.key.is_not(None))
_index("log_by_subject", _l.about, where=_l.about.is_not(None))
_index("log_by_time", _l.at)
_index("log_by_reviewer", _l.reviewer, _l.at)
_index("log_by_label", _l.label, _l.at)
_index("log_by_both", _l.reviewer, _l.label, _l.at)
_index("log_of_new_classes", _l.label, where=_l.novel == true())

# Entries of the log that the labels topic or the history is yet to get.
outbox = Table(
    "outbox",
    metadata,
    Column("entry", BigInteger, primary_key=True),
    Column("destination", _TEXT, primary_key=True),
    Column("sent_at", Double),
)
_index("outbox_in_order", outbox.c.destination, outbox.c.entry)

# A row for each record that a worker has judged, if there are cases. messages.decision describes most columns.
decisions = Table(
    "decisions",
    metadata,
    _serial(),
    Column("id", _TEXT, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("verdict", _TEXT, nullable=False),
    Column("time", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("stake", Double),
    Column("content", BigInteger),
    _flag("may_be_shadow"),
    _flag("is_case"),
    Column("record", BigInteger),
    Column("task", BigInteger),
    Column("answer", _TEXT),  # while it is open, the fallback
    Column("decided_by", _TEXT),
    Column("reason", _TEXT),
    Column("decided_at", Double),
    _flag("sent"),
    sqlite_autoincrement=True,
)
_d = decisions.c
is_open = _d.decided_by.is_(None)
_index("decisions_by_key", _d.id, _d.digest, unique=True)
_index("open_cases", _d.deadline, where=is_open)
_index("open_cases_by_task", _d.task, where=is_open)
_index("cases_by_content", _d.content, where=_d.content.is_not(None))
_index("decided_cases", _d.decided_at, where=_d.is_case == true())
_index("unsent_decisions", _d.seq, where=~is_open & ~_d.sent)

blocks = Table(
    "blocks",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("start", Double, nullable=False),
    Column("last", Double, nullable=False),  # the time of its newest audit
    _count("audits"),
    _count("reviews"),
    _count("forgotten"),  # skipped audits that are no longer stored
)

# All valid records of a block, as its audits counted them.
totals = Table(
    "totals",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("model_version", _TEXT, primary_key=True),
    Column("decision", _TEXT, primary_key=True),
    _count("records"),
    Column("risk", Double, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("model_version", _TEXT, primary_key=True),
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    _count("last_seq"),  # of `records`, when it was last seen
    _count("messages"),
)

days = Table("days", metadata, Column("day", _TEXT, primary_key=True), _count("answered"), _count("expired"))

tasks = Table(
    "tasks",
    metadata,
    Column("record", BigInteger),  # NULL once the task is to be deleted in Label Studio
    Column("task", BigInteger),  # NULL until Label Studio is known to have it
    _flag("open"),
)
_index("tasks_by_record", tasks.c.record, unique=True)
_index("tasks_by_number", tasks.c.task, unique=True)
_index("tasks_still_open", tasks.c.task, where=tasks.c.open == true())

erased = Table("erased", metadata, Column("digest", LargeBinary, primary_key=True))

offsets = Table(
    "offsets",
    metadata,
    Column("topic", _TEXT, primary_key=True),
    Column("partition", BigInteger, primary_key=True),
    _count("next"),
)

facts = Table(
    "facts", metadata, Column("name", _TEXT, primary_key=True), Column("value", _TEXT, nullable=False)
)  # JSON

revision = Table("alembic_version", metadata, Column("version_num", _TEXT, primary_key=True))


def upsert(db: Connection, table: Table, rows: Sequence[dict[str, Any]], *, adding: Sequence[str] = ()) -> None:
    """Where a row with that primary key exists, the columns in `adding` are added to it, and the others replace."""
    if rows:
        db.execute(_upsert(db.dialect.name, table, tuple(rows[0]), tuple(adding)), rows)


@cache
def _upsert(
    dialect: str, table: Table, columns: tuple[str, ...], adding: tuple[str, ...]
) -> sqlite.Insert | postgresql.Insert:
    insert, key = (
        sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table),
        table.primary_key.columns.keys(),
    )
    new: dict[str, Any] = {name: insert.excluded[name] for name in columns if name not in key}
    new |= {name: table.c[name] + insert.excluded[name] for name in adding}
    return insert.on_conflict_do_update(index_elements=key, set_=new) if new else insert.on_conflict_do_nothing()


def in_parts(values: Sequence[_T], most: int = 500) -> Iterator[Sequence[_T]]:
    """A statement takes only so many parameters."""
    return (values[part] for part in chunks(len(values), most))


_FACT = select(facts.c.value).where(facts.c.name == bindparam("name"))


def fact(db: Connection, name: str) -> Any:
    return msgspec.json.decode(db.scalar(_FACT, {"name": name}) or "null")


def set_facts(db: Connection, **values: Any) -> None:
    upsert(db, facts, [{"name": name, "value": msgspec.json.encode(own).decode()} for name, own in values.items()])


def note_change(db: Connection) -> None:
    """The rows that a fit would see are no longer the same."""
    set_facts(db, revision=uuid.uuid4().hex)
