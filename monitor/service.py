"""Puts the parts of a role together, runs them, and takes them down in order."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Literal, get_args

from fastapi import APIRouter
from threadpoolctl import threadpool_limits

from monitor.curator.loop import Curator
from monitor.curator.metrics import CuratorMetrics
from monitor.formats import make_format
from monitor.health import Health
from monitor.http.api import api_app
from monitor.http.probes import probes_app
from monitor.http.scoring import Scoring
from monitor.http.server import serving
from monitor.metrics import Registry
from monitor.metrics.process import export_process
from monitor.review.desk import Desk
from monitor.review.routes import ReviewPage
from monitor.settings import Settings
from monitor.state.database import Database, sole_user
from monitor.state.ledger import Ledger
from monitor.state.queue import Queue
from monitor.store import Store
from monitor.store.follower import Follower
from monitor.store.metrics import SnapshotMetrics
from monitor.transport.base import Source, Transport
from monitor.worker.delivery import Courier
from monitor.worker.judge import Judge
from monitor.worker.loop import Worker
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes

log = logging.getLogger(__name__)

Role = Literal["worker", "curator"]
_PROBE_SECONDS = 2


class Service:
    """Runs inside a `with` block. If one of its loops fails, all stop, and leaving the block raises the cause."""

    def __init__(self, settings: Settings, transport: Transport, role: Role | None = None) -> None:
        self._settings, self._transport, self._role = settings, transport, role
        self.health, self.registry = Health(), Registry(settings.name)
        export_process(self.registry, [role] if role else get_args(Role), self.health)
        self._store = Store(settings.snapshots)
        self.follower = Follower(self._store, SnapshotMetrics(self.registry))
        self._loops: list[threading.Thread] = []
        self._failures: list[BaseException] = []
        self._broker_lost = False

    def __enter__(self) -> "Service":
        settings = self._settings
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))  # pools size themselves by the host's cores, not the container's
            probes = probes_app(self.registry, self.health, self.follower)
            self.metrics_address = stack.enter_context(serving(probes, settings.metrics.listen, "metrics.listen"))
            routers: list[APIRouter] = []
            if self._role != "curator":
                routers.append(self._add_worker(stack))
            if self._role != "worker":
                routers += self._add_curator(stack)
            api = api_app(settings.api, routers)
            self.api_address = stack.enter_context(serving(api, settings.api.listen, "api.listen"))
            self._add_loop("store", self.follower.check, settings.snapshots.poll_seconds, watched=False)
            self._add_loop("broker", self._probe_broker, _PROBE_SECONDS, watched=False)
            stack.callback(self._stop_loops)
            for loop in self._loops:
                loop.start()
            self._stack = stack.pop_all()
        log.info("Metrics at http://%s/metrics, API at http://%s/", self.metrics_address, self.api_address)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        if self._failures:
            raise self._failures[0]

    def _add_worker(self, stack: ExitStack) -> APIRouter:
        settings, transport = self._settings, self._transport
        metrics, routes = WorkerMetrics(self.registry), Routes(settings)
        transport.ensure_topics(settings.topics.consumed, create=False)
        transport.ensure_topics(routes.topics, create=settings.topics.create)
        judge, format = Judge(settings.policy, metrics), make_format(settings, transport)
        courier = Courier(stack.enter_context(closing(transport.sink())), routes, metrics)
        consumer = stack.enter_context(ExitStack())
        worker: Worker | None = None

        def step() -> None:
            nonlocal worker
            if (snapshot := self.follower.current) is None:  # joining now would hold partitions that others can serve
                self.health.stopping.wait(0.02)
                return
            if worker is None:
                source = consumer.enter_context(closing(transport.source(settings.topics.consumed)))
                worker = Worker(source, format, judge, routes, courier, metrics, self.health)
            worker.step(lambda: self.follower.current or snapshot)

        self._add_loop("worker", step)
        return Scoring(self.follower, judge, routes, courier).router()

    def _add_curator(self, stack: ExitStack) -> list[APIRouter]:
        settings, transport = self._settings, self._transport
        stack.enter_context(sole_user(settings.state.path))
        self.database = database = stack.enter_context(closing(Database(settings.state.path)))
        try:
            self._store.claim(database.fact("curator_id"))
        except OSError as error:  # each refresh claims it again
            log.error("%s", error)
        source: Source | None = None
        if not settings.policy.shadow:
            topics = [settings.topics.review, settings.topics.labels]
            transport.ensure_topics(topics, create=settings.topics.create)
            offsets = Ledger(database, settings.topics.labels).offsets()
            source = stack.enter_context(closing(transport.reader(topics, offsets)))
        if settings.reference.path is None:
            log.info("reference.path is not set, so snapshots come only from `hardness-monitor snapshots publish`.")
        self.curator = Curator(settings, database, source, self.follower, CuratorMetrics(self.registry))
        stack.callback(self.curator.close)
        self._add_loop("curator", self.curator.step)
        if settings.policy.shadow:
            return []
        queue = Queue(database)
        desk = Desk(queue, stack.enter_context(closing(transport.sink())), settings.topics.labels)
        return [ReviewPage(settings, queue, desk, self.follower).router()]

    def _probe_broker(self) -> None:
        up = self._transport.reachable()
        if self.health.broker_up and not up:
            log.error("The broker does not answer. Nothing is committed until it does.")
            self._broker_lost = True
        elif up and self._broker_lost:
            log.info("The broker answers again.")
            self._broker_lost = False
        self.health.broker_up = up

    def _add_loop(self, name: str, step: Callable[[], None], pause: float = 0, *, watched: bool = True) -> None:
        """A loop that is not `watched` may hang on a distant service, so neither liveness nor stopping waits for it."""

        def loop() -> None:
            try:
                while not self.health.stopping.is_set():
                    if watched:
                        self.health.beat(name)
                    step()
                    if pause:
                        self.health.stopping.wait(pause)
            except BaseException as error:
                if watched or not self.health.stopping.is_set():
                    self._failures.append(error)
                self.health.stopping.set()

        self._loops.append(threading.Thread(target=loop, name=name, daemon=not watched))

    def _stop_loops(self) -> None:
        self.health.stopping.set()
        for loop in self._loops:
            if loop.is_alive():
                loop.join(1 if loop.daemon else None)
