"""The few requests that the bridge makes of Label Studio's API."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

import httpx
import msgspec

from monitor.settings.sections import LabelStudioSettings
from reference.core import quoted

_T = TypeVar("_T")
_PAGE, _TIMEOUT_SECONDS = 100, 30


class StudioError(OSError):
    """Label Studio cannot be reached, or refuses. The next round tries again."""


class Result(msgspec.Struct):
    from_name: str = ""
    value: dict[str, Any] = {}


class Annotation(msgspec.Struct):
    id: int
    updated_at: datetime
    completed_by: int | dict[str, Any] | None = None
    result: list[Result] | None = None
    was_cancelled: bool = False  # skipped
    lead_time: float | None = None


class StudioTask(msgspec.Struct):
    id: int
    updated_at: datetime
    data: dict[str, Any]
    annotations: list[Annotation] = []


class _Page(msgspec.Struct):
    tasks: list[StudioTask]


class Project(msgspec.Struct):
    parsed_label_config: dict[str, Any] | None = None


class LabelStudio:
    def __init__(self, settings: LabelStudioSettings) -> None:
        self._http = httpx.Client(base_url=f"{str(settings.url).rstrip('/')}/api/", timeout=_TIMEOUT_SECONDS)
        self._project, self._token = (
            settings.project,
            settings.token.get_secret_value().strip() if settings.token else "",
        )
        self._authorization: str | None = None
        self._names: dict[int, str] = {}

    def project(self) -> Project:
        return self._read(self._ask("GET", f"projects/{self._project}/"), Project)

    def set_layout(self, layout: str) -> None:
        self._ask("PATCH", f"projects/{self._project}/", json={"label_config": layout})

    def add(self, tasks: list[dict[str, Any]]) -> None:
        self._ask("POST", f"projects/{self._project}/import", json=[{"data": data} for data in tasks])

    def delete(self, task: int) -> None:
        self._ask("DELETE", f"tasks/{task}/", may_be_gone=True)

    def changed_since(self, moment: float) -> Iterator[StudioTask]:
        text = datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        last = 0
        while page := self._list({}, _filter("updated_at", "Datetime", text), _filter("id", "Number", last)):
            yield from page
            if len(page) < _PAGE:
                return
            last = page[-1].id

    def numbered(self, numbers: list[int]) -> Iterator[StudioTask]:
        """Those of them that still exist."""
        for at in range(0, len(numbers), _PAGE):
            yield from self._list({"selectedItems": {"all": False, "included": numbers[at : at + _PAGE]}})

    def name_of(self, user: int | dict[str, Any] | None) -> str:
        if not isinstance(user, int):
            return str((user or {}).get("email") or "Label Studio")
        if user not in self._names:
            reply = self._ask("GET", f"users/{user}/", may_be_gone=True)
            self._names[user] = str(self._read(reply, dict).get("email") or f"Label Studio user {user}")
        return self._names[user]

    def close(self) -> None:
        self._http.close()

    def _list(self, query: dict[str, Any], *filters: dict[str, Any]) -> list[StudioTask]:
        query = query | {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": filters}}
        parameters = {"project": self._project, "fields": "all", "page_size": _PAGE, "resolve_uri": "false"}
        return self._read(self._ask("GET", "tasks/", params=parameters | {"query": json.dumps(query)}), _Page).tasks

    def _ask(self, method: str, path: str, *, may_be_gone: bool = False, **options: Any) -> httpx.Response:
        reply = self._send(method, path, headers={"authorization": self._signed_in()}, **options)
        if reply.status_code == 401:  # an access token lasts a few minutes
            self._authorization = None
            reply = self._send(method, path, headers={"authorization": self._signed_in()}, **options)
        return reply if may_be_gone and reply.status_code == 404 else _checked(reply)

    def _signed_in(self) -> str:
        """A personal access token is a JWT, which is traded for a short-lived one. A legacy token is sent as it is."""
        if self._authorization is None and self._token.count(".") == 2:
            reply = _checked(self._send("POST", "token/refresh/", json={"refresh": self._token}))
            self._authorization = f"Bearer {self._read(reply, dict).get('access')}"
        return self._authorization or f"Token {self._token}"

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except (httpx.LocalProtocolError, UnicodeError):  # whose text would quote the token
            raise StudioError("review.label_studio.token has characters that no token has") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise StudioError(f"it does not answer ({str(error) or type(error).__name__})") from None

    @staticmethod
    def _read(reply: httpx.Response, kind: type[_T]) -> _T:
        try:
            return msgspec.json.decode(reply.content, type=kind)
        except msgspec.DecodeError as error:
            raise StudioError(f"its reply to {reply.url.path} cannot be read ({error})") from None


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    hints = {401: "check review.label_studio.token", 404: "check review.label_studio.url and project"}
    raise StudioError(
        f"{reply.url.path} answered {reply.status_code}: {hints.get(reply.status_code) or quoted(reply.text, 200)}"
    )


def _filter(field: str, kind: str, least: object) -> dict[str, Any]:
    return {"filter": f"filter:tasks:{field}", "operator": "greater", "type": kind, "value": least}
