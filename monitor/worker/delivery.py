"""Gets every message of a batch acknowledged, or says that it could not."""

import logging
import time
from collections.abc import Callable, Sequence

from monitor.transport.base import Outgoing, Sink, TransportError
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes

log = logging.getLogger(__name__)

REFUSAL_SECONDS = 240  # how long a broker that answers may go on refusing; under the group's poll interval


class Delivery:
    def __init__(self, sink: Sink, routes: Routes, metrics: WorkerMetrics) -> None:
        self._sink, self._routes, self._metrics = sink, routes, metrics

    def attempt(self, messages: Sequence[Outgoing]) -> tuple[list[Outgoing], str]:
        """Returns what is still to be delivered, and why.

        Verdicts wait for the rest. After a crash a record may be decided differently, by another snapshot or budget,
        and a verdict that had gone ahead would promise a review that never comes.
        """
        topic = self._routes.verdict_topic
        verdicts = [message for message in messages if message.topic == topic]
        failed, cause = self._send([message for message in messages if message.topic != topic])
        return (failed + verdicts, cause) if failed else self._send(verdicts)

    def _send(self, messages: Sequence[Outgoing]) -> tuple[list[Outgoing], str]:
        """Once, and at once again in a shorter form where size was the trouble."""
        failed, cause = [], ""
        while messages:
            shortened = []
            for failure in self._sink.deliver(messages):
                message = messages[failure.position]
                if not failure.too_large:
                    failed.append(message)
                    cause = failure.cause
                elif smaller := self._routes.smaller(message):
                    shortened.append(smaller)
                else:
                    raise TransportError(
                        f"{failure.cause}. It cannot be shortened: raise the topic's max.message.bytes."
                    )
            self._metrics.shortened.inc(len(shortened))
            messages = shortened
        self._metrics.delivery_failures.inc(len(failed))
        return failed, cause

    def deliver(
        self, messages: Sequence[Outgoing], wait: Callable[[float], bool], broker_up: Callable[[], bool]
    ) -> bool:
        """Keep trying through an outage of any length. False if `wait` says to give up."""
        pause, refused_since = 0.1, time.monotonic()
        while True:
            messages, cause = self.attempt(messages)
            if not messages:
                return True
            if not broker_up():
                refused_since = time.monotonic()
            elif time.monotonic() - refused_since > REFUSAL_SECONDS:
                raise TransportError(f"The broker has refused writes for {REFUSAL_SECONDS} seconds: {cause}")
            log.warning("%d messages are not delivered, so their batch stays uncommitted: %s", len(messages), cause)
            if not wait(pause):
                return False
            pause = min(2 * pause, 2.0)
