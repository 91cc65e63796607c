from typing import Annotated, Any

import msgspec
import typer

from monitor.cli import flags
from monitor.snapshots.owner import own_settings
from monitor.terminal import print_json, print_table, printable

_LONGEST = 200


def explain(
    record_id: Annotated[str, typer.Argument(metavar="ID")], config: flags.Config = None, json: flags.Json = False
) -> None:
    """Show from the history why a record got its verdict, and every label that it was given."""
    from monitor.history.archive import Archive
    from monitor.history.explain import explain as from_history

    found = from_history(Archive(own_settings(config).history), record_id)
    if json:
        print_json(found)
        return
    for verdict in found["verdicts"]:
        _print_verdict(verdict)
    if not found["verdicts"]:
        print(f"The history has no verdict on {printable(record_id)}, only labels.\n")
    if not found["labels"]:
        print("It has no label.")
        return
    rows = [
        (_time(one["labeled_at"]), one["label"] or "(withdrawn)", one["source"], one["reviewer"] or one["file"] or "")
        for one in found["labels"]
    ]
    print_table(
        f"Labels. The one that stands: {found['label'] or 'none'}", ["when (UTC)", "label", "source", "by"], rows
    )


def _print_verdict(verdict: dict[str, Any]) -> None:
    source, risk = verdict["source"], verdict["risk"]
    facts = {
        "Time (UTC)": _time(verdict["time"]),
        "Source": "{topic}:{partition}:{offset}".format(**source) if source else "/v1/score",
        "Prediction": verdict["prediction"],
        "Probabilities": verdict["probabilities"] and _cell(verdict["probabilities"]),
        "Model version": verdict["model_version"],
        "Risk": risk is not None and f"{risk:.4f}, against a threshold of {verdict['threshold']:.4f}",
        "Expected cost": verdict["expected_cost"] is not None and f"{verdict['expected_cost']:.4g}",
        "Reasons": ", ".join(verdict["reasons"]),
        "Raised by": ", ".join(f"{one['name']} (+{one['effect']:.2f})" for one in verdict["signals"]),
        "Suspect features": ", ".join(verdict["suspect_features"]),
        "Audit": verdict["audit"] and "yes",
        "During drift": verdict["drifting"] and "yes",
        "Snapshot": verdict["snapshot"] + ", certified" * verdict["certified"],
        "Error": verdict["error"],
    }
    print_table(f"{verdict['id']}: {verdict['decision']}", None, [pair for pair in facts.items() if pair[1]])
    for title, given in (("Features", verdict["features"]), ("Context", verdict["context"])):
        if given:
            pairs = given.items() if isinstance(given, dict) else [("", given)]
            withheld = title == "Features" and verdict["withheld"]
            print_table(
                title + ", as far as privacy allows" * withheld, None, [(key, _cell(one)) for key, one in pairs]
            )
    if near := verdict["neighbours"]:
        print_table("Nearest labeled rows", ["id", "label", "distance"], [list(one.values()) for one in near])


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
