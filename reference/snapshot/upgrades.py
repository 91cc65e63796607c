"""Older formats, read as the current one. Nothing here names a class, so no later change of the code can break it."""

import json
from collections.abc import Mapping
from typing import Any

from reference.core.arrays import Cells
from reference.snapshot.codec import array_node, map_node


def outline_of_format_1(arrays: Mapping[str, Cells]) -> Any:
    """Format 1 has no outline. Each array is named by a dotted path, and any other value is JSON in an array."""

    def leaf(path: str) -> Any:
        if path not in arrays:
            return None
        return array_node(path) if arrays[path].ndim else json.loads(arrays[path].item())

    def below(path: str) -> list[str]:
        inner = (key.removeprefix(f"{path}.") for key in arrays if key.startswith(f"{path}."))
        return list(dict.fromkeys(key.partition(".")[0] for key in inner))

    def part(tag: str, path: str, *same: str, **fields: Any) -> Any:
        """None if nothing is stored under the path."""
        return {"kind": tag} | {name: leaf(f"{path}.{name}") for name in same} | fields if below(path) else None

    def forest(path: str) -> Any:
        return part("forest", path, "roots", "features", "cuts", "children")

    at = "scorer.witnesses.measures"
    measures = part(
        "measures",
        at,
        "labels",
        search=part(
            "exact_search", f"{at}.index", "points", "rows", "gower_weights", class_starts=leaf(f"{at}.index.starts")
        ),
        naive_bayes=part("naive_bayes", f"{at}.bayes", "quadratic", "linear", "constant"),
        trees=part(
            "pruned_tree",
            f"{at}.trees",
            *("depths", "pruned_leaf", "pruned_shares", "pruned_depths"),
            tree=forest(f"{at}.trees.tree"),
        ),
        svm=part("rbf_svm", f"{at}.svm", "landmarks", "gamma", "weights", "intercepts"),
        mahalanobis=part("mahalanobis", f"{at}.mahalanobis", "means", "whiteners", "present"),
    )
    at = "scorer.witnesses.boosted"
    boosted = part(
        "boosted_trees", at, "values", "tree_classes", forest=forest(f"{at}.forest"), intercepts=leaf(f"{at}.baseline")
    )
    at = "scorer.witnesses.random_trees"
    learned = {
        "boosted_trees": {"trees": boosted},
        "random_trees": {"trees": part("random_trees", at, "votes", forest=forest(f"{at}.forest"))},
        "errors_nearby": {"residuals": leaf("scorer.witnesses.surprises")},
    }
    names = leaf("scorer.risk_model.names")
    signals = [{"kind": f"signal:{name}"} | learned.get(name, {}) for name in names]
    at = "scorer.meta_models.regressors"
    regressors = {
        name: part("forest_regressor", f"{at}.{name}", "values", forest=forest(f"{at}.{name}.forest"))
        for name in below(at)
    }
    scorer = part(
        "scorer",
        "scorer",
        "row_names",
        encoder=part(
            "encoder",
            "scorer.encoder",
            *("distance", "centre", "scale", "unit_spans", "categories", "gower_weights"),
            gap_columns=leaf("scorer.encoder.flagged"),
            column_features=leaf("scorer.encoder.owners"),
        ),
        assessor=part("assessor", "scorer", "classes", "outputs", measures=measures, signals=signals),
        risk_model=part("logistic_risk", "scorer.risk_model", "centre", "weights", "intercept", signals=names),
        meta_models=part("meta_models", "scorer.meta_models", regressors=map_node(regressors)),
        support_vectors=part("linear_svm", "scorer.support_vectors", "weights", "intercepts", "support", "threshold"),
    )
    quantiles = map_node({name: leaf(f"profile.quantiles.{name}") for name in below("profile.quantiles")})
    baseline = part("baseline", "profile", "column_means", "column_spreads", quantiles=quantiles)
    return map_node({"scorer": scorer, "baseline": baseline})
