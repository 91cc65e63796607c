"""For the application that serves the model: check a prediction, and get the decision on it.

See docs/guides/acting-on-decisions.md.

It imports none of the numerical libraries.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from functools import cache
from itertools import islice
from typing import Any, Self, TypeVar

import httpx
import msgspec

from monitor.messages.decision import Decision, in_a_path

__all__ = ["AsyncClient", "Client", "Decision", "Verdict"]

log = logging.getLogger(__name__)

NO_VERDICT = "no_verdict"
_LONGEST_REQUEST, _CATCH_UP_SECONDS, _PAUSE_SECONDS = 30, 10, 0.5
_MOST_UNSENT = 10_000
"""Records that the client has yet to publish. Past it: `publish` returns `False`."""
_IN_A_BATCH = 200
_T = TypeVar("_T")
Record = Mapping[str, Any]


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """`decision` is accept, review, unreviewed or invalid; or no_verdict, with the cause in `error`."""

    id: str
    decision: str
    digest: str | None = None
    risk: float | None = None
    reasons: tuple[str, ...] = ()
    prediction: str | None = None
    error: str | None = None
    decided: Decision | None = None  # if the record was judged before

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"A record cannot hold a {type(value).__name__}.")
    return value.tolist()


def _encoded(record: Record) -> bytes:
    return msgspec.json.encode(dict(record), enc_hook=_plain)


class AsyncClient:
    """`timeout` bounds all of `check`. With `topic` and `kafka`, a producer's options, `publish` writes to Kafka."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8464",
        *,
        token: str | None = None,
        timeout: float = 1.0,
        topic: str | None = None,
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        if (topic is None) != (kafka is None):
            raise ValueError("topic and kafka go together.")
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {token}"} if token else {})
        options: dict[str, Any] = {"base_url": url, "headers": headers, "trust_env": False}
        self._http = httpx.AsyncClient(**options, timeout=None, limits=httpx.Limits(max_connections=None))
        self._timeout = timeout
        self._publisher = _Publisher(_to_kafka(topic, kafka) if topic and kafka is not None else _to_monitor(options))

    async def check(self, record: Record) -> Verdict:
        """It never raises for a monitor that is away, slow or refusing."""
        body = _encoded(record)
        try:
            async with asyncio.timeout(self._timeout):
                reply = await self._http.post("v1/score", content=body)
            if reply.status_code == 200:
                return msgspec.json.decode(reply.content, type=Verdict)
            cause = f"HTTP {reply.status_code}: {reply.text[:500]}"
        except TimeoutError:
            cause = f"no answer within {self._timeout:g} s"
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            cause = f"{type(error).__name__}: {error}"
        return Verdict(id=str(record.get("id", "")), decision=NO_VERDICT, error=cause)

    async def decision(self, id: str, *, digest: str | None = None, wait: float = 0) -> Decision | None:
        """None if the case is still open after `wait` seconds, or if the monitor was away for as long.

        Raises `LookupError` if the record has no case, and `PermissionError` if the token is refused.
        """
        deadline, path = time.monotonic() + wait, f"v1/decisions/{in_a_path(id)}"
        while True:
            left = min(max(0, deadline - time.monotonic()), _LONGEST_REQUEST)
            try:
                asked: dict[str, str | float] = {"wait": left, "digest": digest or ""}
                reply = await self._http.get(path, params=asked, timeout=left + _CATCH_UP_SECONDS)
                if reply.status_code == 200:
                    return msgspec.json.decode(reply.content, type=Decision)
                if reply.status_code in (401, 403, 404):
                    raise (LookupError if reply.status_code == 404 else PermissionError)(reply.text)
            except (httpx.HTTPError, msgspec.DecodeError) as error:
                log.debug("No word of the decision on %r: %s", id, error)
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(min(_PAUSE_SECONDS, deadline - time.monotonic()))

    async def answer(self, record: Record, *, wait: float) -> str | None:
        """The class to act on: the model's if it is accepted, and else the decision's. None if there is none yet."""
        verdict = await self.check(record)
        if verdict.decided:
            return verdict.decided.answer
        if verdict.accepted or verdict.decision == NO_VERDICT:
            return verdict.prediction
        decision = await self.decision(verdict.id, digest=verdict.digest, wait=wait)
        return decision.answer if decision else None

    def publish(self, record: Record) -> bool:
        """Hands the record to a thread, which sends it when it can. False if 10,000 are waiting already."""
        return self._publisher.put(str(record.get("id", "")), _encoded(record))

    async def aclose(self, timeout: float = 5) -> int:
        """Returns how many published records were still unsent after `timeout` seconds."""
        await self._http.aclose()
        return await asyncio.to_thread(self._publisher.close, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class Client:
    """As `AsyncClient`, for code that is not async. Threads may share one."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8464",
        *,
        token: str | None = None,
        timeout: float = 1.0,
        topic: str | None = None,
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        self._client = AsyncClient(url, token=token, timeout=timeout, topic=topic, kafka=kafka)
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self._thread: threading.Thread | None = None

    def check(self, record: Record) -> Verdict:
        return self._run(self._client.check(record))

    def decision(self, id: str, *, digest: str | None = None, wait: float = 0) -> Decision | None:
        return self._run(self._client.decision(id, digest=digest, wait=wait))

    def answer(self, record: Record, *, wait: float) -> str | None:
        return self._run(self._client.answer(record, wait=wait))

    def publish(self, record: Record) -> bool:
        return self._client.publish(record)

    def close(self, timeout: float = 5) -> int:
        unsent = self._run(self._client.aclose(timeout))
        self._loop.call_soon_threadsafe(self._loop.stop)
        if self._thread:
            self._thread.join()
        self._loop.close()
        return unsent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, call: Coroutine[Any, Any, _T]) -> _T:
        with self._lock:  # only now, so that a server may make the client before it forks
            if self._thread is None:
                self._loop.close()
                self._loop = asyncio.new_event_loop()
                self._thread = threading.Thread(target=self._loop.run_forever, name="hardness client", daemon=True)
                self._thread.start()
        result: Future[_T] = asyncio.run_coroutine_threadsafe(call, self._loop)
        return result.result()


_Batch = list[tuple[str, bytes]]
_Send = Callable[[_Batch], None]  # raises `_Refused` if trying again cannot help


class _Refused(Exception):
    pass


def _to_monitor(options: dict[str, Any]) -> _Send:
    http = cache(lambda: httpx.Client(**options, timeout=_LONGEST_REQUEST))

    def send(batch: _Batch) -> None:
        reply = http().post("v1/score", content=b"[" + b",".join(body for _, body in batch) + b"]")
        if reply.status_code in (400, 413, 422):
            raise _Refused(reply.text)
        reply.raise_for_status()

    return send


def _to_kafka(topic: str, options: Mapping[str, Any]) -> _Send:
    from kafka import KafkaProducer, errors

    producer = cache(lambda: KafkaProducer(**{"acks": "all", **options}))

    def send(batch: _Batch) -> None:
        try:
            for future in [producer().send(topic, body, name.encode() or None) for name, body in batch]:
                future.get(_LONGEST_REQUEST)
        except errors.MessageSizeTooLargeError as error:
            raise _Refused(str(error)) from None

    return send


class _Publisher:
    def __init__(self, send: _Send) -> None:
        self._send, self._waiting, self._changed = send, deque[tuple[str, bytes]](), threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_closed = False

    def put(self, name: str, body: bytes) -> bool:
        with self._changed:
            if self._is_closed or len(self._waiting) >= _MOST_UNSENT:
                return False
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="hardness publisher", daemon=True)
                self._thread.start()
            self._waiting.append((name, body))
            self._changed.notify_all()
        return True

    def close(self, timeout: float) -> int:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, timeout)
            self._is_closed = True
            self._changed.notify_all()
            if self._waiting:
                log.error("%d published records were not sent.", len(self._waiting))
            return len(self._waiting)

    def _run(self) -> None:
        while batch := self._next():
            try:
                self._deliver(batch)
            except Exception as error:  # each of the two ways has its own
                log.warning("%d records wait to be published: %s", len(self._waiting), error)
                time.sleep(2 * _PAUSE_SECONDS)
                continue
            with self._changed:
                for _ in batch:
                    self._waiting.popleft()
                self._changed.notify_all()

    def _next(self) -> _Batch:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            return [] if self._is_closed else list(islice(self._waiting, _IN_A_BATCH))

    def _deliver(self, batch: _Batch) -> None:
        """One bad record does not take the others with it."""
        try:
            self._send(batch)
        except _Refused as error:
            if len(batch) == 1:
                log.error("The record %r is refused, and dropped: %s", batch[0][0], error)
            for one in batch if len(batch) > 1 else ():
                self._deliver([one])
