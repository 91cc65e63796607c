"""Does refreshing from reviewers' labels keep up with a drifting stream? docs/benchmarks.md has the method and figures.

python -m benchmarks.streams --data FOLDER [--sets NAME ...] [--cases NAME ...]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest
from sklearn.ensemble import HistGradientBoostingClassifier

from harness.audits import Office
from harness.cases import read
from harness.histories import Remembering, write_outcomes
from harness.monitors import InMemory
from harness.traffic import write_table
from monitor.history.outcomes import Outcomes, import_outcomes
from reference.offline import TableFile
from reference.stats.risk_coverage import augrc

STREAMS = ("stream_elec2", "stream_weather")
CASES = ("outcomes", "refreshed", "budget", "frozen")
REFRESH_RECORDS, WINDOW, LATE, BUDGET = 2_000, 5_000, 5_000, 0.25
AUDIT_RATE, WINDOWS = 0.05, 500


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


def teach(run: Remembering | InMemory, reviews: dict[str, str], outcomes: dict[str, str], known: set[str]) -> None:
    """One refresh takes all of these labels. `known` collects the ids that have one."""
    run.label(reviews)
    known |= reviews.keys() | outcomes.keys()
    if isinstance(run, Remembering):
        run.wait(lambda: run.metric("history_waiting_records") == 0)
        path = write_outcomes(run.folder / "outcomes.csv", outcomes)
        import_outcomes(run.archive, Outcomes(TableFile(path), path.name), ())
        run.wait(lambda: time.sleep(0.3) or run.metric("outcomes_total") == len(known), 600)
    done = run.metric("refreshes_total")
    run.service.pipeline.curator.refresher.start()
    run.wait(lambda: time.sleep(0.3) or run.metric("refreshes_total") > done, 600)


def stream(folder: Path, name: str, case: str) -> dict:
    known, records, labels = served(read(folder, name))
    refreshed, labeled = case != "frozen", set()
    with tempfile.TemporaryDirectory() as scratch:
        path = write_table(Path(scratch) / "reference.csv", known, labels)
        reference = {"path": path, "refresh_seconds": 1e9, "min_refresh_seconds": 1e9}  # records set the schedule
        policy = {"review_rate": 0.2, "audit_rate": AUDIT_RATE}
        policy |= {"max_review_rate": BUDGET} if case == "budget" else {}
        monitor = (Remembering if case == "outcomes" else InMemory)(Path(scratch), reference=reference, policy=policy)
        with monitor.running() as run:
            run.wait(lambda: time.sleep(0.3) or run.metric("refreshes_total") == 1, 600)
            answered = 0
            for start in range(0, len(records), REFRESH_RECORDS):
                run.process(records[start : start + REFRESH_RECORDS])
                if refreshed:
                    asked = [message.key.decode() for message in run.transport.messages(run.topics.review)[answered:]]
                    late = records[: max(0, start + REFRESH_RECORDS - LATE)] if case == "outcomes" else []
                    answered, due = answered + len(asked), [record["id"] for record in late]
                    teach(run, *({name: labels[name] for name in names} for names in (asked, due)), labeled)
            verdicts = pd.DataFrame(run.read(run.topics.verdicts))
            corrected = np.nan
            if refreshed:
                run.wait(lambda: time.sleep(0.3) or run.metric("review_queue_records") == 0)
                corrected = run.metric("corrected_error_ratio", records="all", bound="estimate")
            outcomes = {outcome: run.metric("refreshes_total", outcome=outcome) for outcome in ("held", "failed")}
    wrong = np.array([record["prediction"] != labels[record["id"]] for record in records])
    top = np.array([max(record["probabilities"].values()) for record in records])
    reviewed = verdicts["decision"] == "review"
    return (
        {
            "stream": name,
            "case": case,
            "AUGRC ratio": augrc(verdicts["risk"].to_numpy(), wrong) / augrc(-top, wrong),
            "reviewed": reviewed.mean(),
            "most in a window": reviewed.rolling(WINDOW).mean().max(),
            "error": wrong.mean(),
            "estimate": verdicts["risk"].mean(),
            "corrected": corrected,
            "accepted error": wrong[verdicts["decision"] == "accept"].mean(),
        }
        | outcomes
        | (windows(verdicts, wrong) if case == "refreshed" else {})
    )


def windows(verdicts: pd.DataFrame, wrong: np.ndarray) -> dict:
    """The corrected estimate on random windows of the stream's verdicts, each with a new draw of the audit."""
    rng, results = np.random.default_rng(0), []
    for seed, start in enumerate(rng.integers(len(wrong) - WINDOW, size=WINDOWS)):
        part, truth = verdicts[start : start + WINDOW], wrong[start : start + WINDOW]
        with tempfile.TemporaryDirectory() as folder, Office(Path(folder), seed) as office:
            audits, reviews = office.serve(truth, part["risk"].to_numpy(), part["decision"].to_numpy(), AUDIT_RATE)
            office.label(audits + reviews)
            found = office.check().corrected["all"]
            alone = binomtest(sum(office.truth[name] == "yes" for name in audits), len(audits)).proportion_ci()
        width = (found.upper - found.lower) / (alone.high - alone.low)
        results.append((found.lower <= truth.mean() <= found.upper, width, found.estimate - truth.mean()))
    return dict(zip(("windows covered", "width ratio", "bias"), np.mean(results, axis=0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("HARDNESS_TEST_DATA"))
    parser.add_argument("--sets", nargs="*", default=STREAMS)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    if given.data is None:
        parser.error("pass --data or set HARDNESS_TEST_DATA; docs/development.md describes the folder")
    grid = [(name, case) for case in given.cases for name in given.sets]
    # Threads suffice: each fit has a process of its own.
    runs = pd.DataFrame(Parallel(given.jobs, prefer="threads")(delayed(stream)(given.data, *case) for case in grid))
    print(runs.round(3).to_string(index=False))
    for kind, ratios in runs.groupby("case")["AUGRC ratio"]:
        print(f"{kind}: geometric mean {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
