"""A listener: an application served from a thread, and the probes and metrics that every process has."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.registry import Collector

from monitor.settings import Listen
from monitor.web.bodies import Intake
from reference.core import InputError


@contextmanager
def serving(app: FastAPI, listen: Listen, setting: str) -> Iterator[Listen]:
    """Yields the address, with its real port. It is bound here, so that a port in use is an error at start."""
    try:
        family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
        listener = socket.create_server((listen.host, listen.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {listen}: {error.strerror}. Set {setting} to another address.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits for a delayed ACK
    config = uvicorn.Config(
        Intake(app, lambda: server.should_exit),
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
