"""POST /v1/score: a model beside the monitor asks before it answers."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from monitor.formats import Paths, to_record
from monitor.messages.decision import Decision
from monitor.messages.parsing import MAX_ROWS_PER_MESSAGE
from monitor.messages.record import Record, RecordKey, read_digest
from monitor.messages.verdict import Verdict
from monitor.snapshots.follower import Follower
from monitor.transport.base import Outgoing, TransportError
from monitor.web.bodies import json_body
from monitor.web.decisions import Cases
from monitor.web.documentation import SCORE_OPERATION
from monitor.worker.delivery import Delivery
from monitor.worker.judge import Judge
from monitor.worker.routes import Routes
from reference.core import InputError
from reference.serving import Layout

if TYPE_CHECKING:
    from monitor.worker.recorder import Recorder


@dataclass(frozen=True)
class Scoring:
    follower: Follower
    judge: Judge
    routes: Routes
    delivery: Delivery
    recorder: "Recorder | None"
    cases: Callable[[], Cases | None] = lambda: None

    def router(self) -> APIRouter:
        router = APIRouter()

        @router.post("/v1/score", summary="Judge one record, or a list of them", openapi_extra=SCORE_OPERATION)
        async def score(request: Request) -> Response:
            """Doubtful and audited records are on the review topic before the reply is sent."""
            body, in_use = await json_body(request), self.follower.in_use
            verdicts = await self._score(
                _records(body, _standard(tuple(in_use.main.manifest.classes if in_use else ())))
            )
            reply = verdicts if isinstance(body, list) else verdicts[0]
            return Response(msgspec.json.encode(reply), media_type="application/json")

        return router

    async def _score(self, records: list[Record]) -> list[Verdict]:
        in_use = self.follower.in_use
        if in_use is None:
            raise HTTPException(503, "No snapshot is loaded yet.", {"Retry-After": "5"})
        if not records:
            return []
        if self.recorder and self.recorder.is_full:
            raise HTTPException(
                503, "The history cannot be written, and no more can wait for it.", {"Retry-After": "5"}
            )
        if len(records) == 1:  # handing one record to another thread costs about as much as scoring it
            batches = self.judge.decide_all(in_use, records)
        else:
            batches = await run_in_threadpool(self.judge.decide_all, in_use, records)
        if outgoing := [message for judged in batches for message in self.routes.for_judged(judged)]:
            await run_in_threadpool(self._deliver, outgoing)
        if self.recorder:
            try:
                self.recorder.add(batches, journaled=True)
            except OSError as error:
                detail = f"The verdict cannot be noted for the history, so ask again: {error.strerror}"
                raise HTTPException(503, detail, {"Retry-After": "5"}) from None
        verdicts: dict[int, Verdict] = {}
        for judged in batches:
            self.judge.account(judged)
            verdicts.update(
                zip(judged.places.tolist(), judged.messages(Verdict, np.arange(len(judged.ids))), strict=True)
            )
        return await self._with_decisions([verdicts[at] for at in range(len(records))])

    async def _with_decisions(self, verdicts: list[Verdict]) -> list[Verdict]:
        """A record that came before keeps its case, whatever it is judged now."""
        cases, keys = self.cases(), [RecordKey(one.id, read_digest(one.digest)) for one in verdicts]
        known = {(one.id, one.digest): one for one in await cases.known(keys)} if cases else {}
        for verdict in verdicts if known else ():
            if isinstance(found := known.get((verdict.id, str(verdict.digest))), Decision):
                verdict.decided = found
            if found and verdict.decision == "accept" and getattr(found, "decided_by", None) != "model":
                verdict.decision = "review"
        return verdicts

    def _deliver(self, outgoing: list[Outgoing]) -> None:
        try:
            undelivered, cause = self.delivery.attempt(outgoing)
        except TransportError as error:
            raise HTTPException(503, str(error)) from None
        if undelivered:
            detail = f"Kafka did not acknowledge the messages, so ask again: {cause}"
            raise HTTPException(503, detail, {"Retry-After": "1"})


@lru_cache(maxsize=8)
def _standard(classes: tuple[str, ...]) -> Paths:
    return Paths(Layout(), classes)


def _records(body: Any, paths: Paths) -> list[Record]:
    documents = body if isinstance(body, list) else [body]
    if len(documents) > MAX_ROWS_PER_MESSAGE:
        raise HTTPException(413, f"The request has {len(documents):,} records; the limit is {MAX_ROWS_PER_MESSAGE:,}.")
    records, request_id = [], uuid.uuid4().hex
    for at, document in enumerate(documents):
        try:
            records.append(to_record(document, f"http:{request_id}:{at}", paths))
        except InputError as error:
            raise HTTPException(422, f"Record {at + 1}: {error}.") from None
    return records
