"""What the demo prints."""

import json
from typing import Any

from monitor.demo.scenario import REFERENCE_ROWS, TRAINING_ROWS, Scenario
from monitor.terminal import print_table


def print_report(scenario: Scenario, verdicts: dict[str, Any], reviews: dict[str, Any]) -> None:
    wrong = {record["id"]: record["prediction"] != label for record, label in scenario.traffic}
    accepted = [name for name in wrong if verdicts[name]["decision"] == "accept"]
    by_confidence = sorted(scenario.traffic, key=lambda pair: -max(pair[0]["probabilities"].values()))
    confident = [record["id"] for record, _ in by_confidence[: len(accepted)]]

    def error(names: list[str]) -> str:
        errors = sum(wrong[name] for name in names)
        return f"{errors / max(1, len(names)):.1%}  ({errors} of {len(names):,})"

    reviewed = len(wrong) - len(accepted)
    print_table(
        f"A logistic regression, trained on {TRAINING_ROWS} image patches and watched with {REFERENCE_ROWS:,} more",
        None,
        [
            ("Records", f"{len(wrong):,}"),
            ("Sent to review", f"{reviewed / len(wrong):.1%}  ({reviewed})"),
            ("Error over all", error(list(wrong))),
            ("Error among accepted", error(accepted)),
            ("The same, reviewing by the model's confidence alone", error(confident)),
        ],
    )
    print("The three riskiest review messages, without their features:")
    for review in sorted(reviews.values(), key=lambda review: -review["risk"])[:3]:
        shown = {name: review[name] for name in ("id", "decision", "reasons", "risk", "prediction", "signals")}
        print(json.dumps(shown | {"neighbours": review["neighbours"][:3]}))
