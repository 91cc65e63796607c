"""GET /v1/decisions/ID. The curator answers from its database, and a worker apart from it passes the request on."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Annotated, Any, Protocol, cast

import httpx
import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from monitor.labels import cases
from monitor.labels.database import Database
from monitor.messages.decision import Decision, Waiting, in_a_path
from monitor.messages.record import NO_DIGEST, RecordKey, digest_text, read_digest
from monitor.settings import ApiSettings
from monitor.web.bodies import json_body
from reference.core import InputError

MAX_WAIT_SECONDS = 60
"""Seconds that a request waits for a decision. Past it: HTTP 202, and the client asks again."""
_MOST_WAITING = 10_000
"""Requests that wait for a decision. Past it: HTTP 202 at once."""
_CATCH_UP_SECONDS, _LOOK_UP_SECONDS = 5, 0.25
_LOOK_AGAIN_SECONDS = 20  # since the word of another curator's decision may be missed
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The decision."},
    202: {"description": "The case is still open. The reply has its deadline."},
    404: {"description": "The record has no case: it was accepted, or has not been judged."},
    422: {"description": "`wait` is not a number of seconds."},
    503: {"description": "The curator cannot say now. Ask again."},
}
Case = Decision | Waiting


class Cases(Protocol):
    async def one(self, key: RecordKey, wait: float) -> Case | None:
        """Raises `HTTPException` if that is not known."""

    async def known(self, keys: list[RecordKey]) -> list[Case]:
        """Those that can be had at once."""


class Progress(Protocol):
    moment: float
    wanted: float


class StoredCases:
    def __init__(self, database: Database, read: Progress, stopping: threading.Event) -> None:
        self._database, self._read, self._stopping = database, read, stopping
        self._waiting, self._count = defaultdict[str, set[asyncio.Future[None]]](set), 0
        self._loop: asyncio.AbstractEventLoop | None = None

    async def one(self, key: RecordKey, wait: float) -> Case | None:
        deadline, self._loop = time.monotonic() + wait, asyncio.get_running_loop()
        if key.digest == NO_DIGEST or await self._find(key) is None:
            await self._catch_up()
        while True:
            self._waiting[key.id].add(told := self._loop.create_future())  # before looking, so that no word is missed
            self._count += 1
            try:
                found, left = await self._find(key), deadline - time.monotonic()
                if (
                    not isinstance(found, Waiting)
                    or left <= 0
                    or self._stopping.is_set()
                    or self._count > _MOST_WAITING
                ):
                    return found
                key = RecordKey(key.id, read_digest(found.digest))
                await asyncio.wait([told], timeout=min(left, _LOOK_AGAIN_SECONDS))
            finally:
                self._count -= 1
                self._waiting[key.id].discard(told)
                if not self._waiting[key.id]:
                    del self._waiting[key.id]

    async def known(self, keys: list[RecordKey]) -> list[Case]:
        def find() -> list[Case]:
            with self._database.read() as db:
                return cases.of_records(db, keys)

        with suppress(OSError, InputError):
            return await asyncio.wait_for(asyncio.to_thread(find), 1)  # scoring goes on while the database hangs
        return []

    def tell(self, ids: Collection[str]) -> None:
        """From any thread."""

        def wake() -> None:
            for told in (told for name in ids for told in self._waiting.get(name, ()) if not told.done()):
                told.set_result(None)

        if self._loop and self._count:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(wake)

    def end_when_stopping(self) -> None:
        """Or the server would wait for each request that waits."""
        if self._stopping.wait(1):
            self.tell(list(self._waiting))

    async def _find(self, key: RecordKey) -> Case | None:
        def find() -> Case | None:
            with self._database.read() as db:
                return cases.of_record(db, key)

        return await run_in_threadpool(find)

    async def _catch_up(self) -> None:
        """The verdict may have been given a moment ago, and be on its way here."""
        self._read.wanted = asked = time.time()
        while self._read.moment < asked:
            if time.time() > asked + _CATCH_UP_SECONDS:
                raise _unknown("The curator has yet to read the latest verdicts.")
            await asyncio.sleep(0.05)


class CuratorsCases:
    def __init__(self, settings: ApiSettings, address: Callable[[], str | None]) -> None:
        self._address = address
        headers = {"authorization": f"Bearer {settings.token.get_secret_value().strip()}"} if settings.token else {}
        self._http = httpx.AsyncClient(headers=headers, trust_env=False, limits=httpx.Limits(max_connections=None))
        self._quick = httpx.AsyncClient(headers=headers, trust_env=False, timeout=_LOOK_UP_SECONDS)
        self._resting_until = 0.0

    async def one(self, key: RecordKey, wait: float) -> Case | None:
        asked: dict[str, str | float] = {"wait": wait, "digest": digest_text(key.digest)}
        try:
            url = f"{self._url()}/{in_a_path(key.id)}"
            reply = await self._http.get(url, params=asked, timeout=wait + 2 * _CATCH_UP_SECONDS)
            if reply.status_code == 404 and reply.headers.get("hardness-case") == "none":
                return None
            kind = Waiting if reply.raise_for_status().status_code == 202 else Decision
            return cast(Case, msgspec.json.decode(reply.content, type=kind))
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            raise _unknown(f"The curator does not answer ({type(error).__name__}).") from None

    async def known(self, keys: list[RecordKey]) -> list[Case]:
        if time.monotonic() >= self._resting_until:
            try:
                reply = (await self._quick.post(self._url(), json=keys)).raise_for_status()
                decided, waiting = msgspec.json.decode(reply.content, type=tuple[list[Decision], list[Waiting]])
                return [*decided, *waiting]
            except (httpx.HTTPError, msgspec.DecodeError, HTTPException):
                self._resting_until = time.monotonic() + 1  # so that a curator which is away slows few verdicts
        return []

    def _url(self) -> str:
        if (address := self._address()) is None:
            raise _unknown("No curator has said where it is.")
        return f"{address}/v1/decisions"


def _unknown(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause} Ask again.", {"Retry-After": "1"})


def decisions_router(known: Cases) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/decisions/{id:path}", summary="The decision on a case", responses=_REPLIES)
    async def decision(id: str, digest: str = "", wait: Annotated[float, Query(ge=0)] = 0) -> Response:
        """It waits up to `wait` seconds, at most 60. Without a `digest`, it is of the id's newest record."""
        if (found := await known.one(RecordKey(id, read_digest(digest)), min(wait, MAX_WAIT_SECONDS))) is None:
            detail = "This record has no case: it was accepted, or has not been judged."
            raise HTTPException(404, detail, {"hardness-case": "none"})
        return Response(
            msgspec.json.encode(found), 202 if isinstance(found, Waiting) else 200, None, "application/json"
        )

    @router.post("/v1/decisions", include_in_schema=False)
    async def for_a_worker(request: Request) -> Response:
        try:
            keys = msgspec.convert(await json_body(request), list[RecordKey])
        except msgspec.ValidationError as error:
            raise HTTPException(422, f"{error}.") from None
        found = await known.known(keys)
        both = [[one for one in found if isinstance(one, kind)] for kind in (Decision, Waiting)]
        return Response(msgspec.json.encode(both), media_type="application/json")

    return router
