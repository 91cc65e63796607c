"""The process around one monitor or several: its listeners and its threads, started and taken down in order."""

import logging
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import get_args

from threadpoolctl import threadpool_limits

from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.metrics import Joined, Registry, RoleMetrics
from monitor.service.pipeline import Connect, Pipeline, Role
from monitor.service.runner import Runner
from monitor.service.together import shared_listeners
from monitor.settings import Listen, Settings
from monitor.web.api import MonitorApp, api_app
from monitor.web.server import Problems, probes_app, serving
from monitor.web.status import status_router


class Monitor:
    """If it `persists`, no failure ends it: the role that failed is started again. Nor does a bad database, ever."""

    def __init__(
        self, settings: Settings, connect: Connect, roles: Sequence[Role], stopping: threading.Event, *, persists: bool
    ) -> None:
        self.name, self.persists, self._stopping = settings.name, persists, stopping
        self.pipeline = pipeline = Pipeline(settings, connect, roles)
        condition, events, self._lock = pipeline.condition, pipeline.events, threading.Lock()
        lasting = [status_router(settings, condition), *([events.router] if events and events.is_open else [])]
        self.served = MonitorApp(settings.name, pipeline.follower, lasting=lasting, troubles=condition.troubles)
        if events:
            self.served.refused_event = events.refused
        self.runners = [
            Runner(settings.name, role, partial(pipeline.open, role), self._outlives, self._changed, stopping)
            for role in roles
        ]
        self._metrics = RoleMetrics(pipeline.registry, roles)
        self._metrics.up.set_function(lambda: {(one.role,): _is_well(one) for one in self.runners})
        self._metrics.broker_up.set_function(self._is_broker_up)
        condition.roles_down = lambda: list(self._roles_down().values())

    def registries(self) -> list[Registry]:
        return [self.pipeline.registry, *(attempt.registry for one in self.runners if (attempt := one.attempt))]

    def problems(self) -> Problems:
        """With both roles in one process, it is ready as long as it can score."""
        first, attempts = self.runners[0], [attempt for one in self.runners if (attempt := one.attempt)]
        checks = {
            _down(first): first.attempt is None,
            "no snapshot is loaded": self.pipeline.follower.current is None,
            "the broker does not answer": not self._is_broker_up(),
            "stopping": self._stopping.is_set(),
        }
        stalled = [f"the {loop} loop has stalled" for attempt in attempts for loop in attempt.health.stalled()]
        return Problems(stalled, [problem for problem, holds in checks.items() if holds])

    def _outlives(self, error: BaseException) -> bool:
        return self.persists or isinstance(error, DatabaseUnusable | DatabaseUnavailable)

    def _is_broker_up(self) -> bool:
        return bool((attempt := self.runners[0].attempt) and attempt.health.broker_up)

    def _changed(self, runner: Runner) -> None:
        if runner.attempt is None and runner.problem:
            self._metrics.failures(runner.role).inc()
        self._serve(runner.problem or "")

    def _serve(self, problem: str) -> None:
        with self._lock:
            if attempts := [attempt for one in self.runners if (attempt := one.attempt)]:
                self.served.open([router for attempt in attempts for router in attempt.routers], self._roles_down())
            else:
                self.served.close(problem)

    def _roles_down(self) -> dict[str, str]:
        down = (one for one in self.runners if one.attempt is None)
        return {one.role: f"{_down(one).capitalize()}. {one.problem or ''}".strip() for one in down}


def _is_well(runner: Runner) -> bool:
    return bool((attempt := runner.attempt) and not attempt.health.stalled())


def _down(runner: Runner) -> str:
    """The probes need no token, so they leave the cause to the log."""
    return f"the {runner.role} is {'down' if runner.problem else 'starting'}"


log = logging.getLogger(__name__)


def _url(address: Listen) -> str:
    """As other machines reach it."""
    if address.host in ("0.0.0.0", "::"):
        host = socket.gethostname()
        with suppress(OSError):  # a pod's name means nothing to other pods
            host = socket.gethostbyname(host)
        address = Listen(host, address.port)
    return f"http://{address}"


class Service:
    """Runs inside a `with` block.

    A single monitor that fails sets `stopping`, and leaving the block raises the cause. A sidecar, or one of several
    monitors, is started again instead.
    """

    def __init__(self, settings: Sequence[Settings], connect: Connect, role: Role | None = None) -> None:
        self.stopping, roles = threading.Event(), [role] if role else get_args(Role)
        self._metrics, self._api = shared_listeners(settings)
        token = {"token": self._api.token}  # with which each one's worker also asks its curator
        settings = [one.model_copy(update={"api": one.api.model_copy(update=token)}) for one in settings]
        self._is_sidecar = any(one.sidecar for one in settings)
        persists = self._is_sidecar or len(settings) > 1
        self.monitors = [Monitor(one, connect, roles, self.stopping, persists=persists) for one in settings]
        self.pipeline = self.monitors[0].pipeline
        self.collector = Joined(lambda: [registry for one in self.monitors for registry in one.registries()])
        self._runners = [runner for one in self.monitors for runner in one.runners]

    def __enter__(self) -> "Service":
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))  # pools size themselves by the host's cores, not the container's
            problems = {one.name: one.problems for one in self.monitors}
            probes = probes_app(self.collector, problems, is_sidecar=self._is_sidecar)
            self.metrics_address = stack.enter_context(serving(probes, self._metrics.listen, "metrics.listen"))
            for monitor in self.monitors:
                for runner in monitor.runners:
                    stack.callback(runner.close)
                    if not monitor.persists:  # so that a mistake in the settings is an error at start
                        runner.open()
            api = api_app(self._api, [one.served for one in self.monitors])
            self.api_address = stack.enter_context(serving(api, self._api.listen, "api.listen"))
            for monitor in self.monitors:
                monitor.pipeline.address = _url(self.api_address) + f"/{monitor.name}" * (len(self.monitors) > 1)
            stack.callback(self._stop)
            for runner in self._runners:
                runner.start()
            self._stack = stack.pop_all()
        log.info("Metrics at http://%s/metrics, API at http://%s/", self.metrics_address, self.api_address)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        for runner in self._runners:
            if runner.fatal:
                raise runner.fatal

    def _stop(self) -> None:
        self.stopping.set()
        for runner in self._runners:
            runner.join()
