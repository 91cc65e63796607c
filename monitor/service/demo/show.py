"""Runs the demo, with the service on one side of a transport and the model's traffic on the other, and prints it."""

import json
import os
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import msgspec
from pydantic import ValidationError

from monitor.metrics import Joined
from monitor.service.demo.scenario import BROKEN_COLUMN, BROKEN_SHARE, PICTURE, REFERENCE_ROWS, TRAINING_ROWS, Scenario
from monitor.service.demo.traffic import send_blends, send_digits
from monitor.service.service import Service
from monitor.settings import Settings
from monitor.terminal import print_table
from monitor.transport.base import Transport
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryTransport
from reference.core import InputError

# No other variable is read: one meant for a real monitor could point the demo at real topics.
_FROM_ENVIRONMENT = (("metrics", "listen"), ("api", "listen"), ("api", "token"))


def show(bootstrap_servers: str | None, keep_running: bool, stop: threading.Event) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = _settings(Path(folder), bootstrap_servers, keep_running)
        _say("Training a model, and fitting a snapshot on its held-out predictions...")
        scenario = Scenario.train()
        scenario.write_reference(Path(folder) / "reference.csv")
        transport: Transport = (
            KafkaTransport(settings.kafka) if bootstrap_servers else MemoryTransport(retention=20_000)
        )
        with closing(transport):
            transport.ensure_topics([settings.topics.input], create=True)
            with Service([settings], lambda _: nullcontext(transport)) as service:

                def stopped(seconds: float = 0) -> bool:
                    return service.stopping.wait(seconds) or stop.is_set()

                sink = transport.sink()
                seen: dict[str, dict[str, Any]] = {f"{settings.name}.verdicts": {}, settings.topics.review: {}}
                verdicts, reviews = seen.values()
                with closing(transport.reader(list(seen), {})) as reader:

                    def judged(digits: list[tuple[dict[str, Any], str]]) -> bool:
                        """Sends them, and waits for their messages. False if the demo is stopped first."""
                        send_digits(digits, sink, settings.topics.input)
                        count = len(verdicts) + len(digits)
                        while len(verdicts) < count or _awaited(verdicts) - reviews.keys():
                            if stopped():
                                return False
                            for message in reader.poll(0.2):
                                body = msgspec.json.decode(message.value or b"")
                                seen[message.topic][body["id"]] = body
                        return True

                    if not judged(scenario.traffic):
                        return
                    print_report(scenario, verdicts, reviews)
                    if not keep_running:  # whoever stays to review gets a healthy monitor
                        if judged(broken := scenario.broken()):
                            print_incident(scenario, broken, verdicts, service.collector)
                        return
                _say(
                    f"\nReview page: http://{service.api_address}/\nMetrics:     http://{service.metrics_address}/metrics"
                )
                _say(f"Status:      http://{service.api_address}/status")
                _say(f"Report:      http://{service.api_address}/report")
                _say("Made-up blends of the digits keep arriving. Labels reach the next snapshot. Ctrl-C stops.")
                send_blends(scenario, sink, settings.topics.input, stopped)


def _settings(folder: Path, bootstrap_servers: str | None, keep_running: bool) -> Settings:
    name = f"demo-{uuid.uuid4().hex[:8]}" if bootstrap_servers else "demo"  # a broker keeps the topics of earlier runs
    listen = {} if keep_running else {"listen": "127.0.0.1:0"}
    tables: dict[str, Any] = {
        "kafka": {"bootstrap_servers": bootstrap_servers or "memory:0"},
        "topics": {"input": name, "verdicts": f"{name}.verdicts"},
        "reference": {"path": folder / "reference.csv", "refresh_seconds": 30},
        "review": {"media": [PICTURE]},
        "policy": {"audit_rate": 0.03},
        "state": {"path": folder, "max_records": 10_000},
        "history": {"keep_days": 1} if keep_running else {},
        "metrics": listen,
        "api": listen,
    }
    for section, key in _FROM_ENVIRONMENT if keep_running else ():
        if value := os.environ.get(f"HARDNESS_{section}__{key}".upper()):
            tables[section] = tables[section] | {key: value}
    try:
        return Settings(**tables)
    except ValidationError as error:
        problem = error.errors()[0]
        where, cause = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        raise InputError(f"The settings from the environment cannot be used: {where}: {cause}.") from None


def _awaited(verdicts: dict[str, Any]) -> set[str]:
    return {name for name, verdict in verdicts.items() if verdict["decision"] == "review"}


def _say(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)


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
        f"A logistic regression, trained on {TRAINING_ROWS} handwritten digits, watched with {REFERENCE_ROWS:,} more",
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
        {at for at, (record, label) in enumerate(digits) if record["prediction"] != label}
        for digits in (scenario.traffic, broken)
    )
    caught = sum(verdicts[broken[at][0]["id"]]["decision"] == "review" for at in after - before)
    found = [f"{one.labels['feature']}: {one.labels['kind']} in {one.value:.0%} of records" for one in shares]
    print()
    print_table(
        f"Then the digits come again, and {BROKEN_COLUMN} is 0 in {BROKEN_SHARE:.0%} of them",
        None,
        [
            ("The monitor names", ", ".join(found) or "nothing"),
            *(("Since", time.strftime("%H:%M:%S", time.localtime(one.value))) for one in starts),
            *(("Error that it adds, estimated without labels", f"{100 * one.value:.1f} points") for one in extras),
            ("The same, in truth", f"{100 * (len(after) - len(before)) / len(broken):.1f} points"),
            ("New errors that went to review", f"{caught} of {len(after - before)}"),
        ],
    )
