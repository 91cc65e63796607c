"""One monitor: puts the parts of its roles together."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from fastapi import APIRouter
from msgspec.structs import replace

from monitor.formats import make_format
from monitor.history.outcome_metrics import OutcomeMetrics
from monitor.labels.curators import RENEW_SECONDS, Led, Membership
from monitor.labels.database import Database
from monitor.labels.intake import Intake
from monitor.labels.metrics import CaseMetrics
from monitor.labels.sqlite import sole_user
from monitor.loops import Health, Loops, Periodic
from monitor.messages.record import Record
from monitor.metrics import HistoryMetrics, Losses, Registry
from monitor.service.curator import Curator
from monitor.service.deciding import Decider, DecisionSender
from monitor.service.exchange import Exchange
from monitor.service.reading import Reading
from monitor.settings import Settings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.follower import Follower, SnapshotMetrics
from monitor.snapshots.owner import claim_places
from monitor.snapshots.refresh.bootstrap import MOST_RECORDS, decoded_sample
from monitor.snapshots.refresh.learner import Learner
from monitor.snapshots.store import Bulletin, Store
from monitor.snapshots.workers import REPORT_SECONDS, WorkerLog, WorkerReport
from monitor.transport.base import Transport
from monitor.web.classes import Classes
from monitor.web.condition import Condition
from monitor.web.decisions import Cases, CuratorsCases, StoredCases, decisions_router
from monitor.web.events import Events
from monitor.web.explaining import explain_router
from monitor.web.report_page import report_router
from monitor.web.scoring import Scoring
from monitor.web.site import open_review_site
from monitor.worker.activity import Activity
from monitor.worker.changes import Changes
from monitor.worker.delivery import Delivery
from monitor.worker.judge import Judge
from monitor.worker.loop import Commits, Worker
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.topics import KnownTopics
from monitor.worker.watch import StreamWatch
from reference.core import InputError

log = logging.getLogger(__name__)

Role = Literal["worker", "curator"]
Connect = Callable[[Settings], AbstractContextManager[Transport]]
_PROBE_SECONDS = 2


class Reopen(Exception):
    """A curator has become the leader, or is that no longer."""


@dataclass
class Attempt:
    """All that a role holds from one opening. None of it outlives a failure, so no gauge can go stale."""

    registry: Registry
    health: Health
    loops: Loops
    stack: ExitStack = field(default_factory=ExitStack)
    routers: list[APIRouter] = field(default_factory=list)


class Pipeline:
    """`open` connects a role, and adds its loops and routes to an attempt. It starts nothing."""

    def __init__(self, settings: Settings, connect: Connect, roles: Sequence[Role]) -> None:
        self._settings, self._connect, self._roles = settings, connect, roles
        self.registry, self._store = Registry(settings.name), Store(settings.snapshots)
        self._snapshot_metrics = SnapshotMetrics(self.registry)
        hides = settings.privacy.hides_anything
        self.follower = Follower(self._store, self._snapshot_metrics, settings.reference.max_versions, keyed=hides)
        self._history_metrics, self._broker_lost = HistoryMetrics(self.registry), False
        self.address: str | None = None  # of its API, once that listens
        self._cases: Cases | None = None
        self.condition = Condition(settings.snapshots, self.follower)
        self.membership = Membership(settings.name)
        self._losses = Losses(self.registry)
        self.events = Events(settings, self.registry) if "worker" in roles else None

    def open(self, role: Role, attempt: Attempt) -> None:
        settings = self._settings
        claim_places(settings, writes_store=role == "curator")
        transport = attempt.stack.enter_context(self._connect(settings))
        (self._open_worker if role == "worker" else self._open_curator)(transport, attempt)
        if role == self._roles[0]:
            attempt.loops.add("store", self.follower.check, settings.snapshots.poll_seconds, watched=False)
            attempt.loops.add("broker", partial(self._probe, transport, attempt.health), _PROBE_SECONDS, watched=False)

    def _open_worker(self, transport: Transport, attempt: Attempt) -> None:
        settings, stack, health = self._settings, attempt.stack, attempt.health
        metrics, routes = (
            WorkerMetrics(attempt.registry, settings.reference.segments, settings.privacy),
            Routes(settings),
        )
        own_input = settings.input.format == "kserve"  # /v1/events writes it
        transport.ensure_topics(settings.topics.consumed, create=own_input and settings.topics.create, shared=True)
        if settings.state.url:  # whose curators share the review topic's partitions
            transport.ensure_topics(routes.topics[:1], create=settings.topics.create, shared=True)
        transport.ensure_topics(routes.topics, create=settings.topics.create)
        changes = Changes(ChangeLog(settings.snapshots), settings.privacy)
        watch = StreamWatch(settings.name, settings.state.path, metrics, settings.reference, changes=changes)
        watch.sync()  # before any record, so that an incident from before a restart is known again
        stack.callback(watch.sync)
        attempt.loops.add("changes", watch.sync, settings.snapshots.poll_seconds, watched=False)
        self._report_on(attempt, metrics, watch)
        self._snapshot_metrics.moved_threshold = watch.moved_threshold
        judge, format = Judge(settings.policy, watch, metrics), make_format(settings, transport)
        delivery = Delivery(stack.enter_context(closing(transport.sink())), routes, metrics)
        recorder = None
        if settings.history.keep_days:
            from monitor.worker.recorder import Recorder  # only the history needs Arrow

            recorder = stack.enter_context(closing(Recorder(settings, watch, self._history_metrics)))
            attempt.loops.add("history", recorder.step, 0.1, watched=False)
        consumer = stack.enter_context(ExitStack())
        worker: Worker | None = None

        def step() -> None:
            nonlocal worker
            if (in_use := self.follower.in_use) is None:  # joining now would hold partitions that others can serve
                health.stopping.wait(0.02)
                return
            if worker is None:
                known = KnownTopics(settings.state.path, self._losses.report)
                source = consumer.enter_context(closing(transport.source(settings.topics.consumed, known.identities)))
                commits = consumer.enter_context(closing(Commits(source, recorder, metrics)))
                worker = Worker(source, format, judge, routes, delivery, commits, metrics, health, known)
            worker.step(lambda: self.follower.in_use or in_use)

        attempt.loops.add("worker", step)
        if settings.topics.cases and "curator" not in self._roles:
            self._cases = CuratorsCases(
                settings.api, lambda: in_use.bulletin.address if (in_use := self.follower.in_use) else None
            )
            attempt.routers.append(decisions_router(self._cases))
        attempt.routers.append(Scoring(self.follower, judge, routes, delivery, recorder, lambda: self._cases).router())
        if events := self.events:
            attempt.routers.append(events.router)
            if events.is_open:
                stack.enter_context(events.through(transport))
                attempt.loops.add("events", events.send_waiting, 0.05, watched=False)

    def _report_on(self, attempt: Attempt, metrics: WorkerMetrics, watch: StreamWatch) -> None:
        """The worker tells the status page of itself: that of its own process at once, and the others by the store."""
        metrics.activity = activity = Activity()
        workers, is_stopped = WorkerLog(self._settings.snapshots), False

        def report() -> WorkerReport:
            lag = int(next(iter(metrics.lag.collect())).samples[0].value)
            found = activity.report(lag=lag, broker_up=not self._broker_lost, drifting=watch.drifting)
            return replace(found, stopped=is_stopped)

        def write() -> None:
            found = report()  # which also forgets what is too old
            if self.follower.in_use and not self.follower.failing:  # or a deleted store would get this and nothing else
                workers.write(activity.name, found)

        def stop() -> None:
            nonlocal is_stopped
            is_stopped = True
            with suppress(InputError, OSError):
                write()

        reporting = Periodic("Reporting to the status page", write, REPORT_SECONDS)
        self.condition.own_worker = lambda: {activity.name: report()}
        attempt.loops.add("report", lambda: reporting() if self.follower.in_use else None, 0.5, watched=False)
        attempt.stack.callback(stop)

    def _open_curator(self, transport: Transport, attempt: Attempt) -> None:
        settings, stack, registry, loops = self._settings, attempt.stack, attempt.registry, attempt.loops
        database, led = self._join(attempt)
        try:
            self._store.claim(database.fact("curator_id"))
        except OSError as error:  # each refresh claims it again
            log.error("%s", error)
        source = None if settings.policy.shadow else self._open_reading(transport, attempt)
        decider = self._open_cases(transport, attempt, led)

        def sample() -> list[Record]:
            return decoded_sample(transport.latest(settings.topics.consumed, MOST_RECORDS), settings, transport)

        self.curator = curator = stack.enter_context(
            closing(Curator(settings, database, source, self.follower, registry, sample, decider, led))
        )
        loops.add("curator", curator.step)
        self.condition.database_problem = lambda: curator.problem
        stack.callback(setattr, self.condition, "database_problem", lambda: None)
        outcomes = OutcomeMetrics(registry)
        if led:
            self._lead(attempt, led, curator, outcomes)
        if not settings.policy.shadow:
            attempt.routers += open_review_site(
                settings,
                database,
                led,
                transport,
                self.follower,
                lambda: [*self.condition.troubles(), *self.condition.bulletin().work.notices],
                lambda: self.condition.bulletin().headline,
                registry,
                loops,
                stack,
            )
        attempt.routers += [report_router(settings, self.follower), explain_router(settings, database)]

    def _join(self, attempt: Attempt) -> tuple[Database, Led | None]:
        """The database and, if this curator leads, the leader's way to it."""
        state, stack, membership = self._settings.state, attempt.stack, self.membership
        if not state.url:
            stack.enter_context(sole_user(state.path))
        self.database = database = stack.enter_context(closing(Database(state.place)))
        membership.renew(database)
        leads, is_staying = membership.leads, False
        attempt.registry.gauge("curator_leads", "1 for the curator that fits, prunes and decides.").set(leads)
        renew = Periodic("Renewing the curator's lease", partial(membership.renew, database), RENEW_SECONDS)

        def step() -> None:
            nonlocal is_staying
            renew()
            if is_staying := membership.leads != leads:
                raise Reopen

        def leave() -> None:
            with suppress(InputError, OSError):
                if not is_staying:
                    membership.leave(database)

        if state.url:
            log.info("This curator %s, as one of %d.", "leads" if leads else "follows", membership.count)
            attempt.loops.add("lease", step, 0.1, watched=False)
            stack.callback(leave)
        return database, Led(database, membership.name) if leads else None

    def _open_reading(self, transport: Transport, attempt: Attempt) -> Reading:
        own, rate = self._settings.topics, self._settings.review.second_opinion_rate
        topics = [own.labels, own.review, *filter(None, [own.cases])]
        transport.ensure_topics([own.review], create=own.create, shared=bool(self._settings.state.url))
        transport.ensure_topics(topics[2:], create=own.create)
        transport.ensure_topics(topics[:1], create=own.create, lasting=True)
        intake = Intake(self.database, own.labels, rate, own.cases)
        return attempt.stack.enter_context(
            closing(Reading(transport, topics, intake, self.membership, self._losses.report))
        )

    def _lead(self, attempt: Attempt, led: Led, curator: Curator, outcomes: OutcomeMetrics) -> None:
        settings, stack, loops = self._settings, attempt.stack, attempt.loops
        store = Store(settings.snapshots, led.fence)
        if curator.refresher is None:
            log.info(
                "Neither reference.path nor reference.bootstrap is set, so snapshots come only from "
                "`hardness-monitor snapshots publish`."
            )

        def bulletin() -> Bulletin:
            return curator.bulletin().model_copy(update={"address": self.address if settings.topics.cases else None})

        exchange = stack.enter_context(closing(Exchange(led, store, self.follower, bulletin)))
        loops.add("bulletin", exchange.post, 0.1, watched=False)
        loops.add("erasing", exchange.erase, 0.1, watched=False)
        self.condition.own_bulletin = curator.bulletin
        stack.callback(setattr, self.condition, "own_bulletin", None)
        forget = Periodic("Forgetting workers that have gone", WorkerLog(settings.snapshots).prune, 3_600)
        loops.add("workers", forget, 1, watched=False)
        if not settings.policy.shadow:
            loops.add("learner", Learner(led, store, self.follower).step, 0.05, watched=False)
        if settings.history.keep_days:
            from monitor.history.keeper import HistoryUpkeep

            keeper = HistoryUpkeep(
                settings,
                led,
                self._history_metrics,
                outcomes,
                curator.version_metrics,
                self._losses.report,
                lambda: curator.bulletin().mistakes,
                led.fence,
            )
            loops.add("keeper", stack.enter_context(closing(keeper)).step, 0.1, watched=False)

    def _open_cases(self, transport: Transport, attempt: Attempt, led: Led | None) -> Decider | None:
        settings, stack = self._settings, attempt.stack
        metrics = CaseMetrics(attempt.registry, is_on=bool(settings.topics.cases))
        if not settings.topics.cases:
            return None
        transport.ensure_topics([settings.topics.decisions], create=settings.topics.create)
        classes = Classes(settings, self.database, self.follower).known
        decider = Decider(settings, led or self.database, transport, metrics, classes, leads=bool(led))
        if led:
            sender = DecisionSender(
                led, stack.enter_context(closing(transport.sink())), settings.topics.decisions, metrics
            )
            attempt.loops.add("decisions", sender.step, 0.05, watched=False)
        self._cases = stored = StoredCases(self.database, decider.cases_read, attempt.health.stopping)
        decider.tell = stored.tell
        attempt.loops.add("waiting requests", stored.end_when_stopping)
        attempt.routers.append(decisions_router(stored))
        return decider

    def _probe(self, transport: Transport, health: Health) -> None:
        up = transport.reachable()
        if not (up or self._broker_lost):
            log.error("The broker does not answer. Nothing is committed until it does.")
            self._broker_lost = True
        elif up and self._broker_lost:
            log.info("The broker answers again.")
            self._broker_lost = False
        health.broker_up = up
