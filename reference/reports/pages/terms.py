"""The words that the evaluation's page uses, each in a sentence."""

from reference.reports.findings import Evaluation

_ALWAYS = {
    "Reference": "The labeled rows that were evaluated: a sample of traffic that the model was not trained on.",
    "Held out": "Each row is scored by a monitor that was fitted without it, as a new record would be.",
    "Review rate, coverage": "The share of records that is sent to a person, and the share that is accepted: the rest.",
    "Combined risk": "The monitor's probability that a prediction is wrong.",
    "Model's confidence": "The probability that the model itself gave to the class that it served.",
    "Errors caught": "The share of the wrong predictions that is sent to a person.",
    "AUGRC": "The area under the generalised risk-coverage curve: the share of records that are wrong and accepted, "
    "averaged over all review rates.",
    "Badly served": "Even allowing for noise, over half of the class is predicted wrongly, or over a quarter is wrong "
    "and accepted; and that is over twice the share among all rows.",
    "Slice": "The rows that meet a condition on one or two columns. A weak one has clearly more errors than the rest.",
    "Certified": "Shown by a statistical test on rows that were set aside for it, the calibration rows. The level is "
    "the chance that such a test leads to no false claim.",
    "Calibration": "Whether a probability can be taken at its word: of the records with a risk of 20%, one in five "
    "should be wrong. A decile is a tenth of the rows, in order of score.",
}
_COSTS = {
    "Expected cost": "What accepting a prediction costs on average: the calibrated chance of each other class being "
    "the truth, times the cost that you gave for it.",
    "Probability × cost": "The same sum with the model's own probabilities, as they are.",
}
_MEASURES = {
    "kdn, n2": "How mixed the classes of the nearest rows are, and how near another class is.",
    "cld, svm_margin": "How unsure naive Bayes is, and how near the border of a support vector machine a record lies.",
    "dcp, td_pruned, td_unpruned": "How mixed a record's leaf in a decision tree is, and how deep that leaf lies.",
    "rmd": "How far a record is from the nearest class, against its distance from all rows.",
}
_SURROGATE = {"Surrogate": "A classifier of the monitor's own, which is judged where the model's outputs are lacking."}


def terms_of(found: Evaluation) -> dict[str, str]:
    surrogate = _SURROGATE if found.judges == "surrogate" else {}
    return _ALWAYS | surrogate | (_COSTS if found.cost_removed else {}) | (_MEASURES if "kdn" in found.scores else {})
