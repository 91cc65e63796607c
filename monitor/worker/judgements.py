"""With `[cases]`: what the curator needs of each record that has an id of its own."""

import logging

import msgspec
import numpy as np

from monitor.messages.decision import Judgement
from monitor.messages.record import Record, content_of, has_own_id
from monitor.settings import Settings
from monitor.transport.base import Outgoing
from monitor.worker.judged import Judged
from reference.core import Bools, Floats, as_time, chunks

log = logging.getLogger(__name__)

_IN_A_MESSAGE, _MOST_AT_STAKE = 400, 1e15


def have_ids(judged: Judged) -> Bools:
    """Nobody can be waiting for a record that is known only by its position."""
    return np.array(list(map(has_own_id, judged.records)), bool)


class Judgements:
    def __init__(self, settings: Settings) -> None:
        self._cases, self._topic, self._privacy = settings.cases, settings.topics.cases, settings.privacy
        self._has_warned = False

    def messages(self, judged: Judged) -> list[Outgoing]:
        verdicts, rows = judged.verdicts, np.flatnonzero(have_ids(judged)).tolist()
        columns = judged.digests, verdicts.decision, verdicts.prediction, judged.times
        each = [Judgement(*own) for own in zip(judged.ids, *(column.tolist() for column in columns), strict=True)]
        stakes, schema = self._stakes(judged).tolist(), judged.snapshot.manifest.inputs
        for row in rows:
            own, record = each[row], judged.records[row]
            own.may_be_shadow = judged.is_newer
            if own.verdict != "accept":
                own.answer, own.deadline = self._cases.fallback or own.answer, self._deadline(record, own.time)
                own.stake, own.content = stakes[row], content_of(record, schema, judged.secret)
        parts = (rows[part] for part in chunks(len(rows), _IN_A_MESSAGE))
        return [Outgoing(self._topic, None, msgspec.json.encode([each[row] for row in part])) for part in parts]

    def _deadline(self, record: Record, time: float) -> float:
        if isinstance(record.deadline, str) and (own := as_time(record.deadline)):
            return own.timestamp()
        if record.deadline is not None and not self._has_warned:
            self._has_warned = True
            log.warning('A record\'s "deadline" is not an RFC 3339 time, so cases.deadline_seconds applies to such.')
        return time + (self._cases.deadline_seconds or 0)

    def _stakes(self, judged: Judged) -> Floats:
        """A fallback to another class than the prediction is wrong whenever the prediction is right."""
        verdicts, schema = judged.verdicts, judged.snapshot.manifest.inputs
        risk = np.nan_to_num(verdicts.risk, nan=0.5)
        if_served, if_overruled = risk, 1 - risk
        if verdicts.expected_cost is not None and self._privacy.shows_costs(schema):
            prices = np.column_stack([judged.snapshot.costs_if_missed(judged.batch), np.ones(len(risk))])
            own = [schema.costed.index(name) if name in schema.costed else -1 for name in verdicts.prediction.tolist()]
            if_served, if_overruled = verdicts.expected_cost, if_overruled * prices[np.arange(len(risk)), own]
        is_served = verdicts.prediction == self._cases.fallback if self._cases.fallback else True
        return np.nan_to_num(np.where(is_served, if_served, if_overruled), nan=_MOST_AT_STAKE).clip(max=_MOST_AT_STAKE)
