"""A log through `run` on Apache Kafka: two workers, a curator that refreshes, and late labels on their topic."""

import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pandas as pd

from benchmarks.logs import Log
from deploy.kafka.broker import Broker
from harness.monitors import Process, Tap, tables
from harness.traffic import send
from monitor.settings import Settings
from monitor.transport.kafka import KafkaTransport

STEP, STEP_SECONDS, REFRESH_SECONDS = 100, 0.6, 20


def records(log: Log) -> list[dict]:
    rows = log.traffic.astype(object).where(log.traffic.notna(), None).to_dict("records")
    return [
        {
            "id": row["id"],
            "features": {name: row[name] for name in log.features},
            "prediction": row["prediction"],
            "probabilities": {name: row[f"proba_{name}"] for name in log.model.classes_},
        }
        for row in rows
    ]


def on_kafka(log: Log, late: int) -> pd.DataFrame:
    """The verdicts, in the log's order. Days pass in seconds, so the workers look at the store that much more often."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "kafka", properties={"num.partitions": 4}))
        reference = {"time": "time", "refresh_seconds": REFRESH_SECONDS, "min_refresh_seconds": REFRESH_SECONDS}
        for key, rows in (("path", log.reference), ("training", log.training)):
            rows.to_csv(reference.setdefault(key, folder / f"{key}.csv"), index=False)
        config = tables(folder, broker.bootstrap_servers, "log", reference=reference)
        settings = Settings(**config)
        topics, transport = settings.topics, KafkaTransport(settings.kafka)
        transport.ensure_topics([topics.input, topics.labels], create=True)
        processes = [
            stack.enter_context(Process(folder, config, role, name, show_log=False)).wait_ready()
            for role, name in (("curator", "curator"), ("worker", "first"), ("worker", "second"))
        ]
        time.sleep(10)  # until the workers have shared out the partitions
        tap, sink = Tap(transport, topics.verdicts), stack.enter_context(closing(transport.sink()))
        traffic, truth, verdicts = records(log), log.traffic["label"].tolist(), {}
        for start in range(0, len(traffic), STEP):
            due, sent = time.monotonic() + STEP_SECONDS, traffic[start : start + STEP]
            send(sink, topics.input, sent)
            while len(verdicts) < start + len(sent):
                verdicts |= {one["id"]: one for one in tap[topics.verdicts][len(verdicts) :]}
            back = (
                (verdicts[traffic[at]["id"]], truth[at]) for at in range(max(0, start - late), start + len(sent) - late)
            )
            labels = [
                {"id": one["id"], "label": true} for one, true in back if one["audit"] or one["decision"] == "review"
            ]
            send(sink, topics.labels, labels)
            time.sleep(max(0, due - time.monotonic()))
        found = pd.DataFrame([verdicts[record["id"]] for record in traffic])
        scored = [int(worker.metric("records_total")) for worker in processes[1:]]
        print(f"The workers scored {scored} records, with {found['snapshot'].nunique()} snapshots.")
    return found
