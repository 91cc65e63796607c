"""A listener: an application served from a thread, and the probes and metrics that every process has."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.settings import Listen
from monitor.web.bodies import Intake
from reference.core import InputError

QUIET_SECONDS, DRAIN_SECONDS = 1, 5


class _Draining:
    """A load balancer moves only new connections. Closing a busy one would lose the request that is on its way."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._is_draining, self._quiet_at = app, False, 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def parting(message: Message) -> None:
            self._quiet_at = time.monotonic() + QUIET_SECONDS
            if self._is_draining and message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
            await send(message)

        self._quiet_at = time.monotonic() + QUIET_SECONDS
        await self._app(scope, receive, parting)

    def drain(self) -> None:
        """Go on answering, and tell each client to connect anew, until none comes."""
        self._is_draining, deadline = True, time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < min(self._quiet_at, deadline):
            time.sleep(0.02)


@contextmanager
def serving(app: FastAPI, listen: Listen, setting: str) -> Iterator[Listen]:
    """Yields the address, with its real port. It is bound here, so that a port in use is an error at start."""
    try:
        family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
        listener = socket.create_server((listen.host, listen.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {listen}: {error.strerror}. Set {setting} to another address.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits for a delayed ACK
    draining = _Draining(Intake(app, lambda: server.should_exit))
    config = uvicorn.Config(
        draining,
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        timeout_graceful_shutdown=15,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name=setting, daemon=True)
    with listener:
        thread.start()
        try:
            yield Listen(listen.host, listener.getsockname()[1])
        finally:
            if not listen.is_loopback:  # on loopback, no other replica could take its clients
                draining.drain()
            server.should_exit = True
            thread.join()


class Problems(NamedTuple):
    of_life: list[str]  # which only a restart of the process mends
    of_readiness: list[str]


def probes_app(collector: Collector, monitors: Mapping[str, Callable[[], Problems]], *, is_sidecar: bool) -> FastAPI:
    """The process fails a probe only if all its monitors do. A sidecar never does, or its model's pod would too."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    app, registry = FastAPI(openapi_url=None), CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(collector)

    def answer(each: dict[str, list[str]], *, may_fail: bool = not is_sidecar) -> Response:
        lines = [f"{name}: " * (len(each) > 1) + problem for name, problems in each.items() for problem in problems]
        return PlainTextResponse("\n".join(lines or ["ok"]) + "\n", 503 if may_fail and all(each.values()) else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        return PlainTextResponse(generate_latest(registry), media_type="text/plain; version=0.0.4")

    @app.get("/healthz")
    def healthz() -> Response:
        return answer({name: problems().of_life for name, problems in monitors.items()})

    @app.get("/readyz")
    def readyz() -> Response:
        return answer({name: problems().of_readiness for name, problems in monitors.items()})

    @app.get("/readyz/{name}")
    def readyz_of(name: str) -> Response:
        if name not in monitors:
            raise HTTPException(404, "This process has no monitor of that name.")
        return answer({name: monitors[name]().of_readiness}, may_fail=True)

    return app
