"""/metrics, /healthz and /readyz."""

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import disable_created_metrics, generate_latest

from monitor.health import Health
from monitor.metrics import Registry
from monitor.store.follower import Follower


def probes_app(registry: Registry, health: Health, follower: Follower) -> FastAPI:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    def metrics() -> Response:
        return PlainTextResponse(generate_latest(registry.prometheus), media_type="text/plain; version=0.0.4")

    @app.get("/healthz")
    def healthz() -> Response:
        return _answer([f"the {loop} loop has stalled" for loop in health.stalled()])

    @app.get("/readyz")
    def readyz() -> Response:
        checks = {
            "no snapshot is loaded": follower.current is None,
            "the broker does not answer": not health.broker_up,
            "stopping": health.stopping.is_set(),
        }
        return _answer([problem for problem, holds in checks.items() if holds])

    return app


def _answer(problems: list[str]) -> Response:
    return PlainTextResponse("\n".join(problems or ["ok"]) + "\n", 503 if problems else 200)
