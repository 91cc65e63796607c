"""Why a record is doubted, for the person who reviews it."""

import numpy as np

from reference.core.arrays import Cells, Ints, best_other
from reference.measures.encoding.encoder import Encoder
from reference.measures.search.base import Nearest
from reference.scoring.assessor import Assessor
from reference.scoring.scorer import Scorer, Scores

Neighbour = tuple[str, str, float]
_SIGNALS_SHOWN, _NEIGHBOURS_SHOWN = 3, 5


def raised_by(scorer: Scorer, scores: Scores, rows: Ints) -> list[list[tuple[str, float]]]:
    """For each record, the signals that raised its risk most, with what each added to the log-odds."""
    effects, names = scores.effects[:, rows].T.round(3), scorer.risk_model.names
    order = np.argsort(-effects, axis=1, kind="stable")[:, :_SIGNALS_SHOWN]
    return [
        [(names[at], effect) for at, effect in zip(top, largest, strict=True) if effect > 0]
        for top, largest in zip(order.tolist(), np.take_along_axis(effects, order, 1).tolist(), strict=True)
    ]


def nearest_rows(scorer: Scorer, scores: Scores, rows: Ints) -> list[list[Neighbour]]:
    """For each record, the id, label and distance of its nearest rows, among them the nearest of another class."""
    found = _nearest(scorer.assessor, scorer.row_names, scorer.encoder, scores.nearest, rows)
    if not (scorer.training and scores.nearest_training):
        return found
    more = _nearest(scorer.training.assessor, scorer.training.row_names, scorer.encoder, scores.nearest_training, rows)
    return [_nearest_of(own + others) for own, others in zip(found, more, strict=True)]


def _nearest_of(neighbours: list[Neighbour]) -> list[Neighbour]:
    ordered = sorted(neighbours, key=lambda neighbour: neighbour[2])
    shown, enemies = ordered[:_NEIGHBOURS_SHOWN], [one for one in ordered if one[1] != ordered[0][1]]
    return shown if not enemies or enemies[0] in shown else [*shown[:-1], enemies[0]]


def _nearest(assessor: Assessor, names: Cells, encoder: Encoder, nearest: Nearest, rows: Ints) -> list[list[Neighbour]]:
    if assessor.measures is None:
        return [[] for _ in rows]
    labels = assessor.measures.labels
    found, distances = nearest.rows[rows, :_NEIGHBOURS_SHOWN], nearest.distances[rows, :_NEIGHBOURS_SHOWN]
    first = labels[found[:, 0]]
    alike = (labels[found] == first[:, None]).all(axis=1)
    by_class = nearest.class_distances[rows]
    enemy_distance = -best_other(-by_class, first)
    enemy = ((by_class == enemy_distance[:, None]) & (np.arange(by_class.shape[1]) != first[:, None])).argmax(axis=1)
    found[alike, -1], distances[alike, -1] = nearest.class_rows[rows, enemy][alike], enemy_distance[alike]
    columns = names[found], labels[found], encoder.reported(distances).round(6)
    return [
        [(name.decode(), assessor.classes[label], distance) for name, label, distance in zip(*record, strict=True)]
        for record in zip(*(column.tolist() for column in columns), strict=True)
    ]
