"""A Hugging Face pipeline and a language model, from their logs to a review page; and the gain over their confidence.

The models run once, in an environment of their own, and their logs are kept in --cache. That needs the model hub.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from deploy.kafka.broker import Broker
from harness.browsers import QUIET
from harness.monitors import COMMAND, Process, Tap
from harness.programs import program
from harness.traffic import send
from monitor.history.backtest.traffic import TrafficFile
from monitor.settings import KafkaSettings
from monitor.transport.kafka import KafkaTransport
from reference import load
from reference.core import NO_CLASS, ColumnNames, Reading
from reference.stats import augrc

HERE, NAMES, RATE, DRAWS = Path(__file__).parent, ("pipeline", "chat"), 0.1, 1_000


def write_logs(data, cache):
    python = cache / "environment/bin/python"
    subprocess.run([sys.executable, "-m", "venv", cache / "environment"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"], check=True)
    subprocess.run([python, HERE / "models.py", data / "banking77.csv.gz", cache], check=True)


def command(folder, *arguments):
    subprocess.run([COMMAND, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def to_the_page(broker, folder, messages, flags):
    """With no label: `init`, `run`, and the review page. Returns the verdicts and the settings."""
    address, topic = broker.bootstrap_servers, folder.name
    with closing(KafkaTransport(KafkaSettings(bootstrap_servers=address))) as transport:
        transport.ensure_topics([topic], create=True)
        with closing(transport.sink()) as sink:
            send(sink, topic, [{key: own for key, own in one.items() if key != "label"} for one in messages])
        command(folder, "init", "--broker", address, "--topic", topic, "--out", "written.toml", *flags)
        settings = tomllib.loads((folder / "written.toml").read_text())
        settings["topics"]["verdicts"] = verdicts = f"{topic}.verdicts"
        settings |= {section: {"listen": "127.0.0.1:0"} for section in ("metrics", "api")}
        tap, count = Tap(transport, verdicts), sum(np.size(one["label"]) for one in messages)
        with Process(folder, settings, show_log=False, cwd=folder) as run, sync_playwright() as playwright:
            run.wait(lambda: len(tap[verdicts]) >= count, 600)
            page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
            page.add_init_script("localStorage.reviewer = 'reviewer-1'")
            page.goto(run.url("API"))
            page.locator("#record h2").wait_for(timeout=120_000)
            print("  The review page shows:", " ".join(page.locator("#record").inner_text().split())[:160])
        return tap.seen[verdicts], settings


def gain(folder, messages, texts):
    """The first half of the log is the reference, and the second is judged."""
    for name, own in (("reference", messages[: len(messages) // 2]), ("traffic", messages[len(messages) // 2 :])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in own))
    command(folder, "fit", "reference.jsonl", "--layout", "written.toml", "--text", *texts, "--out", "snapshot")
    snapshot, reading = load(folder / "snapshot"), Reading(layout=str(folder / "written.toml"))
    [logged] = TrafficFile([folder / "traffic.jsonl"], snapshot.manifest, reading, ColumnNames()).parts()
    verdicts = snapshot.judge_all(logged.batch, logged.batch.valid)
    wrong, doubts = verdicts.prediction != logged.part.columns["label"], (-logged.batch.confidence, verdicts.risk)
    declined = np.mean(verdicts.prediction == NO_CLASS)
    print(f"  {len(wrong)} judged, {np.sum(verdicts.decision == 'invalid')} invalid", end=", ")
    print(f"{wrong.mean():.1%} wrong, {declined:.1%} no class")
    for name, doubt in zip(("confidence", "monitor"), doubts, strict=True):
        caught = wrong[np.argsort(-doubt, kind="stable")[: round(RATE * len(wrong))]].sum()
        print(f"  {name}: AUGRC {augrc(doubt, wrong):.4f}; reviewing {RATE:.0%} finds {caught} of {wrong.sum()} errors")

    def less(rows):
        return 1 - augrc(doubts[1][rows], wrong[rows]) / augrc(doubts[0][rows], wrong[rows])

    low, high = np.quantile(
        [*map(less, np.random.default_rng(0).choice(len(wrong), (DRAWS, len(wrong))))], [0.025, 0.975]
    )
    print(f"  Gain in AUGRC: {less(slice(None)):.0%} (95% interval {low:.0%} to {high:.0%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=" or ".join(NAMES))
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("HARDNESS_TEST_DATA", "."), "data"))
    parser.add_argument("--cache", type=Path, default=Path(".cache/language-models"))
    arguments = parser.parse_args()
    if not all((arguments.cache / f"{name}.jsonl").exists() for name in arguments.names):
        write_logs(arguments.data, arguments.cache)
    classes = [
        word for name in json.loads((arguments.cache / "classes.json").read_text()) for word in ("--class", name)
    ]
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        for name in arguments.names:
            print(name)
            (folder := Path(scratch, name)).mkdir()
            messages = list(map(json.loads, (arguments.cache / f"{name}.jsonl").read_text().splitlines()))
            verdicts, settings = to_the_page(broker, folder, messages, classes * (name == "chat"))
            decisions = [one["decision"] for one in verdicts]
            print(f"  With no label: { {own: decisions.count(own) for own in sorted(set(decisions))} }")
            gain(folder, messages, settings["reference"]["text"])


if __name__ == "__main__":
    main()
