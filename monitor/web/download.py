"""The export button: what `labels export` writes, as a download."""

import codecs
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date
from typing import IO, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from monitor.messages.parsing import read_time
from monitor.settings import Settings
from monitor.web.pages import one_at_a_time
from monitor.web.sign_in import proxied_reviewer


def download_router(settings: Settings) -> APIRouter:
    router, busy = APIRouter(include_in_schema=False), threading.Lock()

    @router.get("/export")
    def export(request: Request, format: Literal["csv", "jsonl", "parquet"] = "csv", since: str = "") -> Response:
        proxied_reviewer(settings.api, request)
        with one_at_a_time(busy, "export"):
            file = _written(settings, f".{format}", since)
        name = re.sub(r"[^A-Za-z0-9._-]", "_", f"{settings.name}-labels-{date.today()}.{format}")
        # With its length, a download that breaks off is not taken for whole.
        headers = {"content-disposition": f'attachment; filename="{name}"', "content-length": str(file.tell())}
        return StreamingResponse(_parts(file), headers=headers, media_type="application/octet-stream")

    return router


def _written(settings: Settings, suffix: str, since: str) -> IO[bytes]:
    from monitor.history.export import with_labeled
    from monitor.history.export_files import write_rows

    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        file.write(codecs.BOM_UTF8 * (suffix == ".csv"))  # or Excel takes it for another encoding
        with_labeled(settings, read_time(since, "since"), lambda rows: write_rows(rows, suffix, file))
        file.flush()
        stack.pop_all()
    return file


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while part := file.read(1 << 16):
            yield part
