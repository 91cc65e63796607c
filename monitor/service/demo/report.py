"""What the demo prints."""

import json
import time
from typing import Any

from monitor.metrics import Joined
from monitor.service.demo.scenario import BROKEN_COLUMN, BROKEN_SHARE, REFERENCE_ROWS, TRAINING_ROWS, Scenario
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


def print_incident(
    scenario: Scenario, broken: list[tuple[dict[str, Any], str]], verdicts: dict[str, Any], metrics: Joined
) -> None:
    """What the metrics say, which is what the alert would. The monitor has seen no label of these records."""
    samples = [sample for family in metrics.collect() for sample in family.samples]
    shares, starts, extras = (
        [sample for sample in samples if sample.name == f"hardness_column_fault_{name}"]
        for name in ("ratio", "start_timestamp_seconds", "extra_error_ratio")
    )
    before, after = (
        {at for at, (record, label) in enumerate(patches) if record["prediction"] != label}
        for patches in (scenario.traffic, broken)
    )
    caught = sum(verdicts[broken[at][0]["id"]]["decision"] == "review" for at in after - before)
    found = [f"{one.labels['feature']}: {one.labels['kind']} in {one.value:.0%} of records" for one in shares]
    print()
    print_table(
        f"Then the patches come again, and {BROKEN_COLUMN} is 0 in {BROKEN_SHARE:.0%} of them",
        None,
        [
            ("The monitor names", ", ".join(found) or "nothing"),
            *(("Since", time.strftime("%H:%M:%S", time.localtime(one.value))) for one in starts),
            *(("Error that it adds, estimated without labels", f"{100 * one.value:.1f} points") for one in extras),
            ("The same, in truth", f"{100 * (len(after) - len(before)) / len(broken):.1f} points"),
            ("New errors that went to review", f"{caught} of {len(after - before)}"),
        ],
    )
