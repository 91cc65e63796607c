"""NannyML's estimates of the error, for broken_columns.py. It runs in NannyML's own environment."""

import json
import sys
import warnings

import nannyml
import numpy as np
import pandas as pd


def frame(probabilities: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(probabilities).add_prefix("p").assign(prediction=probabilities.argmax(axis=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    nannyml.disable_usage_logging()
    arrays = dict(np.load(sys.argv[1]))
    labels, known = arrays.pop("labels"), arrays.pop("probabilities")
    binary, estimates = known.shape[1] == 2, []
    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred_proba="p1" if binary else {code: f"p{code}" for code in range(known.shape[1])},
        y_pred="prediction",
        y_true="label",
        problem_type="classification_binary" if binary else "classification_multiclass",
        chunk_number=1,
    ).fit(frame(known).assign(label=labels))
    for served in arrays.values():
        result = estimator.estimate(frame(served)).filter(period="analysis").to_df()
        estimates.append(1 - float(result["accuracy", "value"].iloc[0]))
    print(json.dumps(estimates))
