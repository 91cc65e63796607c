"""One monitor among those of a process: its roles, and what its routes, probes and metrics say of them."""

import sqlite3
import threading
from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, HTTPException

from monitor.labels.database import DatabaseUnusable
from monitor.metrics import Registry
from monitor.metrics.process import RoleMetrics
from monitor.service.pipeline import Connect, Pipeline, Role
from monitor.service.runner import Runner
from monitor.settings import Settings
from monitor.web.api import Served
from monitor.web.probes import Problems

_PATHS = {"worker": ["/v1/{rest:path}"], "curator": ["/", "/report", "/review/{rest:path}"]}


class Monitor:
    """If it `persists`, no failure ends it: the role that failed is started again. Nor does a bad database, ever."""

    def __init__(
        self, settings: Settings, connect: Connect, roles: Sequence[Role], stopping: threading.Event, *, persists: bool
    ) -> None:
        self.name, self.persists, self._stopping = settings.name, persists, stopping
        self.pipeline = pipeline = Pipeline(settings, connect, roles)
        self.served, self._lock = Served(settings.name, pipeline.follower), threading.Lock()
        self.runners = [
            Runner(settings.name, role, partial(pipeline.open, role), self._outlives, self._changed, stopping)
            for role in roles
        ]
        self._metrics = RoleMetrics(pipeline.registry, roles)
        self._metrics.up.set_function(lambda: {(one.role,): _is_well(one) for one in self.runners})
        self._metrics.broker_up.set_function(self._is_broker_up)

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
        return self.persists or isinstance(error, DatabaseUnusable | sqlite3.DatabaseError)

    def _is_broker_up(self) -> bool:
        return bool((attempt := self.runners[0].attempt) and attempt.health.broker_up)

    def _changed(self, runner: Runner) -> None:
        if runner.attempt is None:
            self._metrics.failures(runner.role).inc()
        with self._lock:
            if not any(one.attempt for one in self.runners):
                self.served.close(runner.problem or "")
                return
            each = [attempt.routers if (attempt := one.attempt) else [_refusing(one)] for one in self.runners]
            self.served.open([router for routers in each for router in routers])


def _is_well(runner: Runner) -> bool:
    return bool((attempt := runner.attempt) and not attempt.health.stalled())


def _down(runner: Runner) -> str:
    """The probes need no token, so they leave the cause to the log."""
    return f"the {runner.role} is {'down' if runner.problem else 'starting'}"


def _refusing(runner: Runner) -> APIRouter:
    def refuse() -> None:
        raise HTTPException(503, f"{_down(runner).capitalize()}. {runner.problem or ''}".strip(), {"Retry-After": "5"})

    router = APIRouter(include_in_schema=False)
    for path in _PATHS[runner.role]:
        router.add_api_route(path, refuse, methods=["GET", "POST"])
    return router
