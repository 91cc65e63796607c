"""Who is asking, where a proxy says so."""

from fastapi import HTTPException, Request

from monitor.settings import ApiSettings
from reference.core import MAX_NAME_LENGTH


def proxied_reviewer(settings: ApiSettings, request: Request) -> str | None:
    header = settings.reviewer_header
    if header is None:
        return None
    # A second value would be the client's own, which the proxy added to and should have replaced.
    names = [name.encode("latin-1").decode(errors="replace").strip() for name in request.headers.getlist(header)]
    if len(names) != 1 or not 0 < len(names[0]) <= MAX_NAME_LENGTH:
        raise HTTPException(403, f"The request needs one name in {header}. Open this page through the proxy.")
    return names[0]
