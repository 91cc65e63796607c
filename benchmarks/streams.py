"""Does refreshing from reviewers' labels keep up with a drifting stream? docs/refresh.md has the method and figures.

python -m benchmarks.streams --data FOLDER [--sets NAME ...]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.cases import read
from reference.stats.risk_coverage import augrc
from tests.monitors import InMemory
from tests.traffic import write_table

STREAMS = ("stream_elec2", "stream_weather")
REFRESH_RECORDS, WINDOW, BUDGET = 2_000, 5_000, 0.25


def served(table: pd.DataFrame) -> tuple[list[dict], list[dict], dict[str, str]]:
    """The reference's records, the stream's, and all true labels. The model learns from the first tenth."""
    tenth, features = len(table) // 10, table.drop(columns="label")
    model = HistGradientBoostingClassifier(random_state=0).fit(features[:tenth], table["label"][:tenth])
    classes = model.classes_.tolist()
    records = [
        {
            "id": str(at),
            "features": row,
            "prediction": classes[shares.argmax()],
            "probabilities": dict(zip(classes, shares.tolist(), strict=True)),
        }
        for at, (row, shares) in enumerate(zip(features.to_dict("records"), model.predict_proba(features), strict=True))
    ]
    return records[tenth : 2 * tenth], records[2 * tenth :], {str(at): label for at, label in enumerate(table["label"])}


def stream(folder: Path, name: str, refreshed: bool, budget: float | None) -> dict:
    known, records, labels = served(read(folder, name))
    with tempfile.TemporaryDirectory() as scratch:
        path = write_table(Path(scratch) / "reference.csv", known, labels)
        # A refresh follows each delivery of labels, and drift brings none forward, so that records set the schedule.
        reference = {"path": path, "refresh_seconds": 0.05, "min_refresh_seconds": 1e9}
        policy = {"review_rate": 0.2, "audit_rate": 0.05, "max_review_rate": budget}
        with InMemory(Path(scratch), reference=reference, policy=policy).running() as run:
            run.wait(lambda: time.sleep(0.3) or run.metric("refreshes_total") == 1, 600)
            answered = 0
            for start in range(0, len(records), REFRESH_RECORDS):
                run.process(records[start : start + REFRESH_RECORDS])
                if refreshed and start + REFRESH_RECORDS < len(records):
                    asked = [message.key.decode() for message in run.transport.messages(run.topics.review)[answered:]]
                    answered, done = answered + len(asked), run.metric("refreshes_total")
                    run.send([{"id": name, "label": labels[name]} for name in asked], run.topics.labels)
                    run.wait(lambda done=done: time.sleep(0.3) or run.metric("refreshes_total") > done, 600)
            verdicts = pd.DataFrame(run.read(run.topics.verdicts))
            outcomes = {outcome: run.metric("refreshes_total", outcome=outcome) for outcome in ("held", "failed")}
    wrong = np.array([record["prediction"] != labels[record["id"]] for record in records])
    top = np.array([max(record["probabilities"].values()) for record in records])
    reviewed = verdicts["decision"] == "review"
    return {
        "stream": name,
        "snapshot": "refreshed" if refreshed else "frozen",
        "budget": budget or "",
        "AUGRC ratio": augrc(verdicts["risk"].to_numpy(), wrong) / augrc(-top, wrong),
        "reviewed": reviewed.mean(),
        "most in a window": reviewed.rolling(WINDOW).mean().max(),
        "error": wrong.mean(),
        "estimate": verdicts["risk"].mean(),
        "accepted error": wrong[verdicts["decision"] == "accept"].mean(),
    } | outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("HARDNESS_TEST_DATA"))
    parser.add_argument("--sets", nargs="*", default=STREAMS)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    if given.data is None:
        parser.error("pass --data or set HARDNESS_TEST_DATA; docs/development.md describes the folder")
    grid = [
        (name, refreshed, budget) for name in given.sets for budget in (None, BUDGET) for refreshed in (True, False)
    ]
    # Threads suffice: each fit has a process of its own.
    runs = pd.DataFrame(Parallel(given.jobs, prefer="threads")(delayed(stream)(given.data, *case) for case in grid))
    print(runs.round(3).to_string(index=False))
    plain = runs[runs["budget"] == ""]
    for kind, ratios in plain.groupby("snapshot")["AUGRC ratio"]:
        print(f"{kind}: geometric mean {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
