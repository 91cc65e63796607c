"""Who may do what. Every route of a monitor is named here, and nothing else decides it."""

from typing import get_args

from fastapi import HTTPException, Request

from monitor.settings import Role

LOGGER = "logger"  # whoever has api.events_token
EVERY_ROLE = frozenset[str](get_args(Role))
_SERVICE, _LEAD = frozenset({"service"}), frozenset({"lead"})
_LOOKING, _ANSWERING = _LEAD | {"viewer"}, _LEAD | {"reviewer"}
_PEOPLE = _LOOKING | _ANSWERING
_AT_THE_DESK = "ahead cannot-tell keep label last-step leave model next queue skip undo unskip"

ROUTES: dict[str, frozenset[str]] = {
    "/v1/score": _SERVICE,
    "/v1/decisions": _SERVICE,
    "/v1/decisions/{id:path}": _SERVICE,
    "/v1/events": _SERVICE | {LOGGER},
    "/": _PEOPLE,
    **{f"/review/{action}": _ANSWERING for action in _AT_THE_DESK.split()},
    # Not for reviewers, whose second readings would no longer be blind.
    **dict.fromkeys(["/status", "/report", "/history", "/record", "/explain", "/review/card"], _LOOKING),
    **dict.fromkeys(["/team", "/export", "/expect", "/review/correct", "/review/withdraw"], _LEAD),
    **dict.fromkeys(["/review/put-back", "/review/dismiss"], _LEAD),
    **dict.fromkeys(["/docs", "/openapi.json"], EVERY_ROLE),
    # These only say that a role of the monitor is down.
    "/v1/{down:path}": EVERY_ROLE | {LOGGER},
    "/{down:path}": EVERY_ROLE,
}


def may(request: Request, route: str) -> bool:
    """A route that is not named is only for whoever has every role."""
    roles: frozenset[str] = request.scope.get("roles", frozenset())
    return bool(roles & ROUTES[route]) if route in ROUTES else roles >= EVERY_ROLE


async def require_right(request: Request) -> None:
    if not may(request, route := request.scope["route"].path):
        needed, own = sorted(ROUTES.get(route, EVERY_ROLE) - {LOGGER}), sorted(request.scope["roles"])
        raise HTTPException(403, f"This needs the role {' or '.join(needed)}. Yours: {', '.join(own) or 'none'}.")
