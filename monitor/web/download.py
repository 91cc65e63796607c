"""The export button: what `labels export` writes, as a download."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from monitor.messages.parsing import read_time
from monitor.settings import Settings
from monitor.web.pages import page
from monitor.web.sign_in import proxied_reviewer
from reference.core import InputError


def download_router(settings: Settings) -> APIRouter:
    router, busy = APIRouter(include_in_schema=False), threading.Lock()

    @router.get("/export")
    def export(request: Request, format: Literal["csv", "jsonl", "parquet"] = "csv", since: str = "") -> Response:
        proxied_reviewer(settings.api, request)
        if not busy.acquire(timeout=2):
            return page("problem", request, 503, detail="Another export is being made. Try again in a moment.")
        try:
            file = _written(settings, f".{format}", since)
        except InputError as error:
            return page("problem", request, 422, detail=str(error))
        except OSError as error:
            return page("problem", request, 503, detail=f"The export could not be made: {error}")
        finally:
            busy.release()
        # With its length, a download that breaks off is not taken for whole.
        headers = {"content-disposition": f'attachment; filename="labels.{format}"', "content-length": str(file.tell())}
        return StreamingResponse(_parts(file), headers=headers, media_type="application/octet-stream")

    return router


def _written(settings: Settings, suffix: str, since: str) -> IO[bytes]:
    from monitor.history.export import with_labeled
    from monitor.history.export_files import write_rows

    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        with_labeled(settings, read_time(since, "since"), lambda rows: write_rows(rows, suffix, file))
        file.flush()
        stack.pop_all()
    return file


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while part := file.read(1 << 16):
            yield part
