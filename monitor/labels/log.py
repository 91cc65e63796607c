"""The log of labels: all that was said of each record, from wherever it came. No entry is ever changed.

After each addition, `settle` works out by the rule what the log now says of the records concerned, and notes that in
their rows. The site, the queue, the figures and the fit read it there.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    BindParameter,
    Connection,
    bindparam,
    case,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from monitor.labels import audits, rule
from monitor.labels.records import StoredRecord
from monitor.labels.schema import (
    AnyRow,
    AnySelect,
    in_parts,
    is_stored,
    label_log,
    note_change,
    outbox,
    predictions,
    records,
)
from monitor.labels.votes import MAJORITY, Votes
from monitor.messages.record import RecordKey

Kind = Literal["label", "withdrawal", "cannot_tell", "second", "skip", "undo", "dismissal"]
Via = Literal["queue", "record", "label_studio", "topic", "import", "presumed", "majority"]
DECIDING = "label", "withdrawal"  # the kinds that the rule looks at, and that the topic and the history get
_TAKING_BACK = "undo", "withdrawal"
_TICK, _INSTANT = 1e-6, 1e-3


class Entry(NamedTuple):
    id: str
    digest: int
    kind: Kind
    label: str | None  # also None in a second reading that could not tell
    reviewer: str  # empty if it is not known
    note: str | None
    at: float  # which orders the log. An id's entries of one instant are moved a microsecond apart as they arrive.
    received: float
    via: Via
    key: str | None = None  # the same in a retry
    seconds: float | None = None  # how long the record was open
    novel: bool = False  # the class was added at the desk
    reread: bool = False  # chance has picked it to be put to a second person
    about: int | None = None  # the entry that it takes back, or that it reads a second time
    body: bytes | None = None  # a message that brought features. It is not read with the rest.
    # As it is read:
    seq: int = 0
    record: int | None = None
    stands: bool = False
    undone: bool = False

    @property
    def source(self) -> str:
        """As the history and the export name it."""
        return self.via if self.via in rule.OUTCOMES else "topic"


_l, _r, _p, _later = label_log.c, records.c, predictions.c, label_log.alias("later")
_WRITTEN = Entry._fields[: Entry._fields.index("seq")]
is_undone = exists().where(_later.c.about == _l.seq, _later.c.kind.in_(_TAKING_BACK)).correlate(label_log)
stands = exists().where(_r.seq == _l.record, _r.word == _l.seq).correlate(label_log)
_WORKED_OUT: dict[str, Any] = {"body": bindparam("nothing", None), "stands": stands, "undone": is_undone}
ENTRIES = select(*(_WORKED_OUT[name] if name in _WORKED_OUT else _l[name] for name in Entry._fields))
_BY_KEY, _NUMBERED = ENTRIES.where(_l.key == bindparam("key")), ENTRIES.where(_l.seq == bindparam("seq"))
_OF_RECORD = ENTRIES.where(_l.record == bindparam("record")).order_by(_l.at.desc(), _l.seq.desc())
_IDS, _DIGESTS, _NUMBERS = (BindParameter[Any](name, expanding=True) for name in ("ids", "digests", "numbers"))
_AROUND = ENTRIES.where(_l.id.in_(_IDS), _l.at.between(bindparam("first"), bindparam("last")))
_KEYED = select(_l.id, _l.key).where(_l.key.in_(bindparam("keys", expanding=True)))


def read(db: Connection, query: AnySelect, **parameters: object) -> list[Entry]:
    """`query` narrows `ENTRIES` down."""
    return [Entry(*row) for row in db.execute(query, parameters)]


def by_key(db: Connection, key: str | None) -> Entry | None:
    return next(iter(read(db, _BY_KEY, key=key)), None) if key else None


def word_on(db: Connection, record: StoredRecord) -> Entry | None:
    return next(iter(read(db, _NUMBERED, seq=record.word)), None) if record.word else None


def of_record(db: Connection, record: StoredRecord) -> list[Entry]:
    """Newest first."""
    return read(db, _OF_RECORD, record=record.seq)


def is_drawn(key: RecordKey, rate: float) -> bool:
    """For a second reading. By the record alone, so that neither its label nor its place in line bears on that."""
    return audits.ticket(f"second reading of {key.id} {key.digest}") < rate


def forget_imports(db: Connection, moments: Collection[float]) -> None:
    """They were taken back."""
    for moment in moments:
        own = _l.via.in_(rule.OUTCOMES) & _l.at.between(moment - _INSTANT, moment + _INSTANT)
        if numbers := db.scalars(select(_l.record).where(own).distinct()).all():
            db.execute(delete(label_log).where(own))
            derive(db, numbers)
            note_change(db)


def append(db: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """Returns those that the log did not have yet."""
    added = []
    for part in in_parts(entries):
        if not (new := _new_among(db, part)):
            continue
        rows = [dict(zip(_WRITTEN, entry, strict=False)) for entry in new]
        numbers = db.execute(insert(label_log).returning(_l.seq, _l.kind, _l.via), rows)
        unsent = [
            {"entry": seq, "destination": destination}
            for seq, kind, via in numbers
            if kind in DECIDING and via not in rule.OUTCOMES
            for destination in (["history"] if via == "topic" else ["history", "topic"])
        ]
        if unsent:
            db.execute(insert(outbox), unsent)
        settle(db, [RecordKey(entry.id, entry.digest) for entry in new])
        added += new
    return added


def _new_among(db: Connection, entries: Sequence[Entry]) -> list[Entry]:
    keyed = {(name, key) for name, key in db.execute(_KEYED, {"keys": [entry.key for entry in entries if entry.key]})}
    times, around = [entry.at for entry in entries], defaultdict[str, list[Entry]](list)
    ids = list({entry.id for entry in entries})
    for known in read(db, _AROUND, ids=ids, first=min(times) - _INSTANT, last=max(times) + _INSTANT):
        around[known.id].append(known)
    new = []
    for entry in entries:
        same = sorted((one for one in around[entry.id] if -_TICK / 2 < one.at - entry.at < _INSTANT), key=_time)
        if (entry.id, entry.key) in keyed or _is_repeat(entry, same):
            continue
        entry = entry._replace(at=round(same[-1].at + _TICK if same else entry.at, 6))
        keyed.update([(entry.id, entry.key)] if entry.key else [])
        around[entry.id].append(entry)
        new.append(entry)
    return new


def _is_repeat(entry: Entry, same_instant: list[Entry]) -> bool:
    """Outcomes, and an earlier release's labels, have no key to know them by."""
    return any(not one.key and one[:6] == entry[:6] and one.via == entry.via for one in same_instant)


def _time(entry: "Entry | _ShortEntry") -> float:
    return entry.at


_in_scope = _l.id.in_(_IDS) & (_l.digest + 0).in_(_DIGESTS)  # or each id is looked up with each digest
_SCOPE = select(_l.seq, _l.id, _l.digest, _l.record).where(_in_scope)
_SPOKEN_OF = select(_l.id).where(_l.id.in_(_IDS)).distinct()
_STAND_INS = select(_r.id, _r.digest, _r.seq).where(~is_stored, _r.id.in_(_IDS))
_EARLIEST = select(_r.id, func.min(_r.time).label("time")).where(_r.id.in_(_IDS)).group_by(_r.id)
_SEEN = _EARLIEST.union_all(select(_r.id, _r.rival).where(~is_stored, _r.id.in_(_IDS)))
_said = select(_l.seq, _l.id, _l.digest, _l.received).where(_in_scope).subquery("said")
_judged = select(_p.record, _p.id, _p.digest, _r.time, _r.rival).join(records, _r.seq == _p.record)
_first = _EARLIEST.subquery("first")
_firsts = select(_r.seq.label("record"), _r.id, _r.digest, _r.time, _r.rival).join(
    _first, (_first.c.id == _r.id) & (_first.c.time == _r.time)
)
# An id may have many records, and only the earliest can be meant without a digest.
_MEANT = {True: rule.meant(_said, _judged.subquery(), "seq"), False: rule.meant(_said, _firsts.subquery(), "seq")}
_POINT = update(label_log).where(_l.seq == bindparam("number"))
_NOTE = update(records).where(_r.seq == bindparam("number"))


def settle(db: Connection, keys: Collection[RecordKey]) -> None:
    """Find the record that each entry under these keys means now."""
    for has_digest, query in _MEANT.items():
        for part in in_parts([key for key in keys if bool(key.digest) == has_digest]):
            scope = {"ids": list({key.id for key in part}), "digests": list({key.digest for key in part})}
            if not (entries := db.execute(_SCOPE, scope).all()):
                continue
            homes = {seq: record for record, seq in db.execute(query, scope).all()}
            if homeless := {seq: RecordKey(name, digest) for seq, name, digest, _ in entries if seq not in homes}:
                stand_ins = _stand_ins(db, set(homeless.values()))
                homes |= {seq: stand_ins[key] for seq, key in homeless.items()}
            if moved := {seq: before for seq, _, _, before in entries if before != homes[seq]}:
                db.execute(_POINT, [{"number": seq, "record": homes[seq]} for seq in moved])
                derive(db, list({*(homes[seq] for seq in moved), *filter(None, moved.values())}))


def settle_all(db: Connection) -> None:
    """For rows that were migrated or salvaged."""
    db.execute(update(label_log).values(record=None))
    settle(db, [RecordKey(*key) for key in db.execute(select(_l.id, _l.digest).distinct())])
    derive(db, db.scalars(select(_r.seq).where(~exists().where(_l.record == _r.seq), ~_r.waiting)).all())
    note_change(db)


def ids_among(db: Connection, ids: Iterable[str]) -> set[str]:
    """Those of which anything was said."""
    return set(db.scalars(_SPOKEN_OF, {"ids": list(ids)}))


def earliest_times(db: Connection, ids: Iterable[str]) -> dict[str, float]:
    """Of the records with each of these ids. An ambiguous label remembers those that have been forgotten."""
    found: dict[str, float] = {}
    for name, time in db.execute(_SEEN, {"ids": list(ids)}).all():
        if time is not None:
            found[name] = min(time, found.get(name, time))
    return found


def lower_rivals(db: Connection, rivals: Sequence[tuple[RecordKey, float]]) -> None:
    """For each of these records, another with its id has been seen at that time."""
    own = select(_p.record).where(_p.id == bindparam("name"), _p.digest == bindparam("own"))
    lowered = update(records).where(_r.seq.in_(own), _r.rival.is_(None) | (_r.rival > bindparam("seen")))
    lowered = lowered.values(rival=bindparam("seen"))
    settle(
        db,
        [
            RecordKey(key.id)
            for key, at in rivals
            if db.execute(lowered, {"name": key.id, "own": key.digest, "seen": at}).rowcount
        ],
    )


def _stand_ins(db: Connection, keys: set[RecordKey]) -> dict[RecordKey, int]:
    ids = list({key.id for key in keys})
    found = {RecordKey(name, digest): seq for name, digest, seq in db.execute(_STAND_INS, {"ids": ids})}
    if rows := [key._asdict() | {"scored_at": 0} for key in sorted(keys - found.keys())]:
        made = db.execute(insert(records).returning(_r.id, _r.digest, _r.seq), rows)
        found |= {RecordKey(name, digest): seq for name, digest, seq in made}
    if earliest := earliest_times(db, ids):
        db.execute(_NOTE, [{"number": found[key], "rival": earliest.get(key.id)} for key in keys])
    return found


_stamp = (cast(func.round(_l.at * 1e6), BigInteger) * 2 + case((_l.kind == "label", 1), else_=0)).label("stamp")
_STANDING = rule.standing(
    select(_l.record, _l.via, _stamp).where(_l.record.in_(_NUMBERS), _l.kind.in_(DECIDING)).subquery("matched")
)
_SAID = select(
    *_l["record", "seq", "kind", "label", "reviewer", "at", "via", "reread", "about"],
    _l.body.is_not(None).label("brings"),
    _stamp,
).where(_l.record.in_(_NUMBERS))
_STATE = select(records).where(_r.seq.in_(_NUMBERS))
_AUDITED = select(_p.record, _p.prediction).join(records, _r.seq == _p.record).where(_r.seq.in_(_NUMBERS), _r.audit)


class _ShortEntry(NamedTuple):
    record: int
    seq: int
    kind: Kind
    label: str | None
    reviewer: str
    at: float
    via: Via
    reread: bool
    about: int | None
    brings: bool
    stamp: int


def derive(db: Connection, numbers: Sequence[int]) -> None:
    """Note in the rows of these records what their entries say."""
    for part in in_parts(numbers):
        said, scope = defaultdict[int, list[_ShortEntry]](list), {"numbers": part}
        for entry in sorted(map(_ShortEntry._make, db.execute(_SAID, scope).all()), key=_time):
            said[entry.record].append(entry)
        stamps = {row.record: row.stamp for row in db.execute(_STANDING, scope)}
        changes, empty, answered, results, is_news = [], [], [], [], False
        predicted = defaultdict[int, set[str | None]](set)
        for seq, prediction in db.execute(_AUDITED, scope):
            predicted[seq].add(prediction)
        for row in db.execute(_STATE, scope).all():
            entries, before = said[row.seq], row._mapping
            if row.time is None and not entries:
                empty.append(row.seq)
            state, outvoted = _state(row, entries, stamps.get(row.seq), predicted[row.seq])
            results += [_result(db, outvoted, entries[-1])] if outvoted else []
            if any(before[name] != value for name, value in state.items()):
                changes.append(state | {"number": row.seq})
            is_news |= (row.label, row.brought, row.votes) != (state["label"], state["brought"], state["votes"])
            if row.audit and not row.asked and entries:
                was_seen = any(one.kind in ("label", "cannot_tell", "skip") and _is_reading(one) for one in entries)
                answered.append((row, was_seen and not row.early))
        if changes:
            db.execute(_NOTE, changes)
        if empty:
            db.execute(delete(records).where(_r.seq.in_(empty)))
        if audits.mark_asked(db, answered) or is_news:
            note_change(db)
        append(db, results)


def _result(db: Connection, votes: Votes, last: _ShortEntry) -> Entry:
    """As a label like any other, so that one rule serves, and the topic and the history learn of it."""
    (before,) = read(db, _NUMBERED, seq=last.seq)
    kind: Kind = "label" if votes.label else "withdrawal"
    said = before.id, before.digest, kind, votes.label, "", None
    return Entry(*said, round(before.at + _INSTANT, 3), before.received, "majority", f"{MAJORITY}:{uuid.uuid4().hex}")


def _state(
    record: AnyRow, entries: list[_ShortEntry], stamp: int | None, predicted: set[str | None]
) -> tuple[dict[str, Any], Votes | None]:
    """And the votes, if they come to another label than stands. `entries` come oldest first.

    An audit has what was `predicted`. Mistakes are cheapest to find where a reviewer contradicts that.
    """
    undone = {one.about for one in entries if one.kind in _TAKING_BACK}
    valid = [one for one in entries if one.seq not in undone]

    def latest(*kinds: str) -> _ShortEntry | None:
        return next((one for one in reversed(valid) if one.kind in kinds), None)

    standing = next((one for one in entries if one.stamp == stamp and one.kind == "label"), None)
    word, votes = standing or latest("withdrawal", "cannot_tell"), Votes.of(valid)
    undecided, label = word is not None and word.kind == "cannot_tell", standing and standing.label
    is_open = not (votes.settled or (standing and not _is_reading(standing)))
    last = next((one for one in valid if votes.cast and one.seq == max(vote.seq for vote in votes.cast)), None)
    is_alone = last and len(votes.cast) == 1 and last.reviewer and (last.reread or predicted - {last.label})
    is_wanted = is_open and record.time and not votes.passed and (is_alone or (votes.is_tied and len(votes.cast) == 2))
    has_votes = bool(votes.cast) and (len(votes.cast) > 1 or not standing or standing.seq != votes.cast[0].seq)
    is_ambiguous = record.time is None and not record.digest and record.rival is not None
    is_outvoted = latest("second") or (standing and standing.via == MAJORITY)
    is_outvoted = (
        is_outvoted and not is_ambiguous and votes.label != label and not (standing and standing.via == rule.IMPORT)
    )
    state = {
        "label": label,
        "labeled_at": standing and standing.at,
        "word": word and word.seq,
        "brought": next((one.seq for one in reversed(entries) if one.brings), None),
        "undecided": undecided,
        "dispute": last.seq if last and is_open and votes.is_tied else None,
        "second_since": last.at if last and is_wanted else None,
        "votes": votes.text() if has_votes and standing else None,
        "waiting": (record.by_risk or record.by_ticket) and not (standing or undecided),
        "scored_at": entries[-1].at if entries and record.time is None else record.scored_at,
    }
    return state, votes if is_outvoted and (votes.label or (standing and _is_reading(standing))) else None


def _is_reading(entry: _ShortEntry) -> bool:
    return entry.via not in rule.OUTCOMES
