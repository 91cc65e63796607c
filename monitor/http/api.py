"""The application on api.listen."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from monitor.settings import ApiSettings


def api_app(settings: ApiSettings, routers: Sequence[APIRouter]) -> FastAPI:
    app = FastAPI(title="hardness-monitor", version=version("hardness-monitor"), redoc_url=None)
    for router in routers:
        app.include_router(router)
    return app
