"""The memory of three monitors in one process, against that of three processes, on Apache Kafka."""

import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from deploy.kafka.broker import Broker
from harness.monitors import Process, tables
from harness.traffic import send, traffic, write_reference
from monitor.settings import KafkaSettings
from monitor.transport.kafka import KafkaTransport

NAMES, ROWS, RECORDS = ("loans", "cards", "claims"), 5_000, 20_000


def megabytes(process: subprocess.Popen) -> float:
    """With its children. Pages that processes share, such as the libraries', count for each by its part."""
    children = [
        name for task in Path(f"/proc/{process.pid}/task").iterdir() for name in (task / "children").read_text().split()
    ]
    kilobytes = 0
    for pid in (process.pid, *children):
        with suppress(ProcessLookupError):  # a fit that has ended
            kilobytes += int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
    return kilobytes / 1024


def measured(broker: Broker, folder: Path, *, together: bool) -> float:
    with ExitStack() as stack:
        transport = stack.enter_context(
            closing(KafkaTransport(KafkaSettings(bootstrap_servers=broker.bootstrap_servers)))
        )
        configs = []
        for seed, name in enumerate(NAMES):
            (own := folder / (topic := f"{name}-{together}")).mkdir()
            transport.ensure_topics([topic], create=True)
            send(transport.sink(), topic, traffic(RECORDS, seed + 10)[0])
            reference = {"path": write_reference(own / "reference.csv", ROWS, seed)}
            configs.append(tables(own, broker.bootstrap_servers, topic, reference=reference))
        groups = [configs] if together else [[one] for one in configs]
        running = [
            stack.enter_context(Process(folder, group, name=f"{together}{at}", show_log=False))
            for at, group in enumerate(groups)
        ]
        for one, group in zip(running, groups, strict=True):
            one.wait(
                lambda one=one, group=group: (
                    one.metric("records_total") == RECORDS * len(group) and one.metric("refreshes_total") == len(group)
                )
            )
        return sum(megabytes(one.process) for one in running)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch) / "kafka") as broker:
        apart, together = (measured(broker, Path(scratch), together=flag) for flag in (False, True))
    print(f"Three processes: {apart:.0f} MiB. One process: {together:.0f} MiB, or {together / apart:.0%}.")
