"""The id that the caller knows and the version that was deployed, which servers keep apart from their own."""

import re
from collections.abc import Sequence

from monitor.formats.cloudevents import VERSION_ATTRIBUTE
from monitor.formats.oip.halves import Half
from monitor.messages.record import checked_id
from monitor.transport.base import Message

_SELDON = {"seldon-model", "seldon-infer-type", "x-seldon-route", "pipeline"}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_GENERATION = re.compile(r".+_(\d+)")
# A pod of a Knative revision, or of a plain Deployment's replica set.
_POD = re.compile(r"(.+-\d{5})-deployment-[a-z0-9-]*|(.+-predictor-[a-z0-9]{6,10})-[a-z0-9]{5}")


def callers_id(joined_by: str, request: Half, origin: Sequence[Message]) -> str:
    """KServe's logger makes up a UUID unless the caller sends Ce-Id. Seldon's key is a route and then the id."""
    for message in origin:
        for name, value in message.headers:
            if value and name.lower() == "x-request-id" and joined_by.endswith(f".{value.decode(errors='replace')}"):
                return value.decode(errors="replace")
    if joined_by == request.event.attributes.get("id") and _UUID.fullmatch(joined_by):
        return checked_id((request.body or {}).get("id"), "id") or joined_by
    return joined_by


def real_version(response: Half, origin: Sequence[Message]) -> str | None:
    body, attributes = response.body or {}, response.event.attributes
    version = checked_id(attributes.get(VERSION_ATTRIBUTE) or body.get("model_version"), "model_version")
    # Seldon pins every model's version to 1, and counts generations in its name.
    is_seldon = version in (None, "1") and any(name.lower() in _SELDON for one in origin for name, _ in one.headers)
    if is_seldon and (found := _GENERATION.fullmatch(str(body.get("model_name")))):
        return checked_id(found[1], "model_version")
    if version is None and (found := _POD.fullmatch(attributes.get("source", "")[:253])):
        return found[1] or found[2]
    return version
