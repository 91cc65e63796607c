"""Metrics of the history, which both roles write to."""

from monitor.metrics import Registry


class HistoryMetrics:
    def __init__(self, registry: Registry) -> None:
        self.records = registry.counter("history_records", "Verdicts stored in the history.")
        self.waiting = registry.readings("history_waiting_records", "Verdicts that are not yet stored.")
        self.failures = registry.counters(
            "history_failures", "Work on the history that has to be tried again.", "work", ("write", "upkeep")
        )
