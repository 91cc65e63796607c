"""Why a record is doubted, for the person who reviews it."""

from typing import NamedTuple

import numpy as np

from reference.core.arrays import Cells, Floats, Ints, best_other
from reference.measures.search.base import Nearest
from reference.scoring.scorer import Scorer, Scores
from reference.scoring.training import Training

Neighbour = tuple[str, str, float]
_SIGNALS_SHOWN, _NEIGHBOURS_SHOWN = 3, 5


class Effects(NamedTuple):
    """For each record, the signals that added most to the log-odds of an error. Only those above 0 count."""

    names: list[str]
    signals: Ints  # places in `names`
    added: Floats


class Neighbours(NamedTuple):
    """For each record, its nearest rows, among them the nearest of another class."""

    classes: list[str]
    ids: Cells  # in UTF-8
    labels: Ints  # places in `classes`
    distances: Floats


def effects(scores: Scores, rows: Ints) -> Effects:
    added = np.column_stack([own[rows] for own in scores.effects.values()]).round(3)
    order = np.argsort(-added, axis=1, kind="stable")[:, :_SIGNALS_SHOWN]
    return Effects(list(scores.effects), order, np.take_along_axis(added, order, 1))


def neighbours(scorer: Scorer, scores: Scores, rows: Ints) -> Neighbours:
    found = _nearest(scorer, scorer, scores.nearest, rows)
    if not (scorer.training and scores.nearest_training and len(rows)):
        return found
    more = _nearest(scorer, scorer.training, scores.nearest_training, rows)
    if not found.ids.size:
        return more
    classes = list(dict.fromkeys([*found.classes, *more.classes]))
    more = more._replace(labels=np.array([classes.index(name) for name in more.classes])[more.labels])
    ids, labels, distances = (np.column_stack(pair) for pair in zip(found[1:], more[1:], strict=True))
    order = np.argsort(distances, axis=1, kind="stable")
    ordered = np.take_along_axis(labels, order, 1)
    enemy, shown = (ordered != ordered[:, :1]).argmax(axis=1), order[:, :_NEIGHBOURS_SHOWN].copy()
    shown[:, -1] = order[np.arange(len(rows)), np.maximum(enemy, shown.shape[1] - 1)]
    return Neighbours(classes, *(np.take_along_axis(column, shown, 1) for column in (ids, labels, distances)))


def raised_by(scores: Scores, rows: Ints) -> list[list[tuple[str, float]]]:
    names, signals, added = effects(scores, rows)
    return [
        [(names[at], effect) for at, effect in zip(top, largest, strict=True) if effect > 0]
        for top, largest in zip(signals.tolist(), added.tolist(), strict=True)
    ]


def nearest_rows(scorer: Scorer, scores: Scores, rows: Ints) -> list[list[Neighbour]]:
    found = neighbours(scorer, scores, rows)
    return [
        [(name.decode(), found.classes[label], distance) for name, label, distance in zip(*record, strict=True)]
        for record in zip(found.ids.tolist(), found.labels.tolist(), found.distances.tolist(), strict=True)
    ]


def _nearest(scorer: Scorer, part: Scorer | Training, nearest: Nearest, rows: Ints) -> Neighbours:
    if part.assessor.measures is None:
        return Neighbours([], *(np.empty((len(rows), 0), kind) for kind in ("S1", int, float)))
    labels = part.assessor.measures.labels
    found, distances = nearest.rows[rows, :_NEIGHBOURS_SHOWN], nearest.distances[rows, :_NEIGHBOURS_SHOWN]
    first = labels[found[:, 0]]
    alike = (labels[found] == first[:, None]).all(axis=1)
    by_class = nearest.class_distances[rows]
    enemy_distance = -best_other(-by_class, first)
    enemy = ((by_class == enemy_distance[:, None]) & (np.arange(by_class.shape[1]) != first[:, None])).argmax(axis=1)
    found[alike, -1], distances[alike, -1] = nearest.class_rows[rows, enemy][alike], enemy_distance[alike]
    reported = scorer.encoder.reported(distances).round(6)
    return Neighbours(list(part.assessor.classes), part.row_names[found], labels[found], reported)
