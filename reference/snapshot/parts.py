"""The stored form, written down: each kind of part, with its tag and the names of its fields.

The tags and the names on the left are in users' snapshots, and never change. The attributes on the right may.
docs/reference/stored-formats.md says what each field holds.
"""

from collections.abc import Mapping
from typing import NamedTuple

from reference.measures.encoding.embeddings import Whitening
from reference.measures.encoding.encoder import Encoder
from reference.measures.encoding.vocabulary import Vocabulary
from reference.measures.ensembles import Boosted, RandomTrees
from reference.measures.evidence import Measures
from reference.measures.forest import Forest
from reference.measures.likelihood import NaiveBayes
from reference.measures.mahalanobis import Mahalanobis
from reference.measures.margin import Svm
from reference.measures.meta import MetaModels, Regressor
from reference.measures.network import Network
from reference.measures.search.cells import CellSearch
from reference.measures.search.exact import ExactSearch
from reference.measures.support_vectors import LinearSvm
from reference.measures.trees import Trees
from reference.scoring.assessor import Assessor
from reference.scoring.baseline import Baseline
from reference.scoring.columns.baseline import ColumnBaseline
from reference.scoring.costs import CostModel, Prices
from reference.scoring.excerpts import Excerpts
from reference.scoring.own_signals import OwnSignal
from reference.scoring.risk import Leaning, RiskModel
from reference.scoring.scorer import Scorer
from reference.scoring.signals import SIGNALS
from reference.scoring.training import Training


class Kind(NamedTuple):
    tag: str
    type: type
    fields: Mapping[str, str]  # from the stored name to the attribute


def _kind(tag: str, type: type, *same: str, **renamed: str) -> Kind:
    """`same` are the fields whose attribute has the stored name."""
    return Kind(tag, type, {name: name for name in same} | renamed)


_PARTS = [
    _kind(
        "scorer",
        Scorer,
        *("encoder", "assessor", "risk_model", "row_names", "meta_models", "support_vectors", "training", "costs"),
        *("excerpts", "leaning", "held_out_risk", "own_signals"),
    ),
    _kind("own_signal", OwnSignal, "name", "knots", "ranks", "centres", "slopes"),
    _kind(
        "training",
        Training,
        *("encoder", "assessor", "row_names", "column_means", "column_spreads", "digests", "source", "warnings"),
        *("excerpts", "habits"),
    ),
    _kind("excerpts", Excerpts, "content", "lengths"),
    _kind("costs", CostModel, "prices", "outputs", "confusions", "signals", "centre", "weights", "offsets"),
    _kind("prices", Prices, "groups", "costs", "scaled_by"),
    _kind("baseline", Baseline, "quantiles", "column_means", "column_spreads"),
    _kind(
        "encoder",
        Encoder,
        *("distance", "centre", "scale", "unit_spans", "categories", "gower_weights", "vocabularies", "whitenings"),
        gap_columns="flagged",
        column_features="owners",
    ),
    _kind("vocabulary", Vocabulary, "hashes", "rarities", "directions"),
    _kind("whitening", Whitening, "mean", "matrix"),
    _kind("column_baseline", ColumnBaseline, "values", "newer", "categories", "gapless", "predictions", "habits"),
    _kind("assessor", Assessor, "classes", "outputs", "measures", "signals"),
    _kind("measures", Measures, "labels", "trees", "svm", "mahalanobis", search="index", naive_bayes="bayes"),
    _kind("exact_search", ExactSearch, "points", "rows", "gower_weights", class_starts="starts"),
    _kind(
        "cell_search",
        CellSearch,
        "points",
        "rows",
        "classes",
        "class_count",
        "centres",
        "searched",
        cell_starts="starts",
    ),
    _kind("naive_bayes", NaiveBayes, "quadratic", "linear", "constant"),
    _kind("pruned_tree", Trees, "tree", "depths", "pruned_leaf", "pruned_shares", "pruned_depths"),
    _kind("rbf_svm", Svm, "landmarks", "gamma", "weights", "intercepts"),
    _kind("mahalanobis", Mahalanobis, "means", "whiteners", "present"),
    _kind("forest", Forest, "roots", "features", "cuts", "children"),
    _kind("boosted_trees", Boosted, "forest", "values", "tree_classes", intercepts="baseline"),
    _kind("random_trees", RandomTrees, "forest", "votes"),
    _kind("network", Network, "ranked", "knots", "ranks", "gains", "weights", "biases"),
    _kind("logistic_risk", RiskModel, "centre", "weights", "intercept", signals="names"),
    _kind("leaning", Leaning, "by_confidence", "start", "full"),
    _kind("meta_models", MetaModels, "regressors"),
    _kind("forest_regressor", Regressor, "forest", "values"),
    _kind("linear_svm", LinearSvm, "weights", "intercepts", "support", "threshold"),
]


def kinds() -> list[Kind]:
    """A signal declares its stored fields in its own file."""
    return _PARTS + [Kind(f"signal:{signal.name}", signal, signal.stored) for signal in SIGNALS]
