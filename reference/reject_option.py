"""The monitor as a scikit-learn meta-estimator."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from reference.api import fit
from reference.core.arrays import Bools, Cells, Floats, Ints, softmax
from reference.core.errors import InputError
from reference.core.options import DEFAULTS, Distance, Options
from reference.core.schema import Feature
from reference.data.columns.kinds import UNIQUE_TEXT, feature_in
from reference.data.rows import labeled_rows
from reference.data.splits import folds, split
from reference.data.tables.outputs import with_columns
from reference.data.tables.table import Table, as_table
from reference.fitting.near_copies import with_clumps_as_groups
from reference.reports.label_quality import places
from reference.scoring.verdicts import Verdicts

_ROLES = ("label", "id", "model_version", "prediction", "confidence", "probabilities", "features", "_group")


class RejectOption(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a classifier, and abstains where the monitor would send a record to review.

    `verdicts` gives each row's decision and risk. `predict` gives the classifier's answer, or `abstain_as`, if that
    is set, for rows that are not accepted. The other parameters are those of `reference.fit`.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = RejectOption(GaussianNB(), abstain_as=-1).fit(*load_iris(return_X_y=True))
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [50.0, 3.4, 1.5, 0.2]])
    array([ 0, -1])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        abstain_as: Any = None,
        review_rate: float = DEFAULTS.review_rate,
        max_error: float | None = None,
        max_miss: Mapping[Any, float] | None = None,
        certificate_level: float = DEFAULTS.certificate_level,
        when_uncertified: Literal["review_rate", "review_all"] = DEFAULTS.when_uncertified,
        categorical: tuple[str, ...] = (),
        text: tuple[str, ...] = (),
        distance: Distance | None = None,
        seed: int = DEFAULTS.seed,
    ) -> None:
        self.estimator = estimator
        self.abstain_as = abstain_as
        self.review_rate = review_rate
        self.max_error = max_error
        self.max_miss = max_miss
        self.certificate_level = certificate_level
        self.when_uncertified = when_uncertified
        self.categorical = categorical
        self.text = text
        self.distance = distance
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier, and a snapshot on its predictions for rows that it has not seen."""
        X = self._checked(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if self.abstain_as is not None and self.abstain_as in self.classes_.tolist():
            raise InputError(f"abstain_as is {self.abstain_as!r}, which is one of the classes.")
        settings = self.get_params(deep=False)
        del settings["estimator"], settings["abstain_as"]
        features = _features(X)
        settings["text"] = self.text or (() if self.categorical else _free_texts(X, features))
        calibrates, fold_of = _plan(features, y, groups, Options.of(**settings))

        self.estimator_ = clone(self.estimator).fit(_safe_indexing(X, ~calibrates), y[~calibrates])
        prediction, probabilities = np.full(len(y), None), np.full((len(y), len(self.classes_)), np.nan)

        def serve(model: Any, rows: Bools) -> None:
            prediction[rows], probabilities[rows] = self._outputs(model, _safe_indexing(X, rows))

        for fold in np.unique(fold_of[fold_of >= 0]):
            rest = ~calibrates & (fold_of != fold)
            if len(np.unique(y[rest])) > 1:  # otherwise the fold's rows serve only as neighbours
                serve(clone(self.estimator).fit(_safe_indexing(X, rest), y[rest]), fold_of == fold)
        if calibrates.any():
            serve(self.estimator_, calibrates)
        self.snapshot_ = fit(features, y, group=groups, **self._named(prediction, probabilities), **settings)
        return self

    def verdicts(self, X: Any) -> Verdicts:
        """The decision, its reasons, the risk and the measures for each row."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        # By position, as scikit-learn matches them: it has checked the names, if both sides have any.
        features = dict(zip(self.snapshot_.manifest.inputs.positions, _features(X).columns.values(), strict=True))
        return self.snapshot_.score(features, **self._named(*self._outputs(self.estimator_, X)))

    def predict(self, X: Any) -> Cells:
        check_is_fitted(self)
        predictions: Cells = self.estimator_.predict(self._checked(X, reset=False))
        if self.abstain_as is None:
            return predictions
        marker = np.asarray(self.abstain_as)
        alike = marker.dtype.kind == predictions.dtype.kind  # else numpy would turn classes into text or floats
        return np.where(self.verdicts(X).accepted, predictions if alike else predictions.astype(object), marker)

    @available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._outputs(self.estimator_, self._checked(X, reset=False))[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "snapshot_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("sparse", "allow_nan", "positive_only", "string", "categorical"):
            setattr(tags.input_tags, name, getattr(inner.input_tags, name))
        if inner.classifier_tags:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A data frame is passed on whole, since the classifier may pick its columns by name."""
        if _is_documents(X):
            return list(X)
        if not hasattr(X, "columns"):
            if isinstance(X, list) and np.asarray(X).dtype.kind == "U":  # numbers beside text stay numbers
                X = np.array(X, dtype=object)
            least = 2 if reset else 1
            X = check_array(
                X,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite="allow-nan" if reset else False,
                ensure_min_samples=least,
            )
        return validate_data(self, X, skip_check_array=True, reset=reset)

    def _outputs(self, model: Any, X: Any) -> tuple[Cells, Floats]:
        """Predictions, and probabilities or NaN. Decision values will do, since the risk model calibrates them."""
        predictions, own = model.predict(X), np.searchsorted(self.classes_, model.classes_)
        shares = np.zeros((len(predictions), len(self.classes_)))
        if hasattr(model, "predict_proba"):
            shares[:, own] = model.predict_proba(X)
        elif hasattr(model, "decision_function") and (values := model.decision_function(X)).ndim == 1:
            shares[:, own] = softmax(np.column_stack([np.zeros(len(values)), values]))
        elif hasattr(model, "decision_function") and values.shape[1] == len(own):  # not one for each pair of classes
            shares[:, own] = softmax(values)
        else:
            shares[:] = np.nan
        return predictions, shares

    def _named(self, prediction: Cells, probabilities: Floats) -> dict[str, Any]:
        known = None if np.isnan(probabilities).all() else probabilities
        return {"prediction": prediction, "probabilities": known, "classes": self.classes_}


def _features(X: Any) -> Table:
    """Every column of X is a feature here, even one that a reference file would give a role by its name."""
    table = as_table({"text": list(X)} if _is_documents(X) else X)
    names = {
        name: f"X.{name}" if name.lower() in _ROLES or name.lower().startswith("proba_") else name
        for name in table.columns
    }
    columns = {names[name]: cells for name, cells in table.columns.items()}
    return Table(table.name, columns, coded=frozenset(names[name] for name in table.coded))


def _is_documents(X: Any) -> bool:
    """What scikit-learn's text vectorisers take."""
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return is_flat and len(X) > 0 and all(isinstance(text, str) for text in X)


def _free_texts(X: Any, features: Table) -> tuple[str, ...]:
    """The columns that must be read as free text, or there would be no feature."""
    if _is_documents(X):
        return ("text",)
    found = []
    for column in features.columns:
        if isinstance(kind := feature_in(features, column, []), Feature):
            return ()
        found += [column] if kind == UNIQUE_TEXT else []
    return tuple(found)


def _plan(features: Table, y: Cells, groups: Any, options: Options) -> tuple[Bools, Ints]:
    """The rows that `reference.fit` will calibrate on, and for each other row a fold, which its copies share.

    A certificate is about one classifier, so that classifier must predict the calibration rows and not learn them.
    """
    table = with_columns(features, label=y, _group=groups)
    options = options.model_copy(update={"group": None if groups is None else "_group"})
    rows, roles = labeled_rows(table, options)
    rows = with_clumps_as_groups(rows, roles.schema, options) if options.has_target else rows
    calibrates, fold_of = np.zeros(len(y), bool), np.full(len(y), -1)
    if options.has_target and len(set((fitted := split(rows)[0]).labels)) > 1:
        calibrates[np.setdiff1d(places(rows), places(fitted))] = True
        rows = fitted
    fold_of[places(rows)] = folds(rows).of
    return calibrates, fold_of
