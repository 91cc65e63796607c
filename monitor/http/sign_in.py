"""The token: programs send it with each request, and people trade it for a cookie."""

import hmac
import re
import time
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from monitor.http.pages import page

SIGN_IN_SECONDS = 12 * 3600
_MAX_FORM_BYTES = 16_384


class Access:
    """The cookie is its own expiry time, signed with the token: it outlives a restart, but not a new token."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), self._token):
            return True
        cookie = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f]+", request.cookies.get(_cookie_name(request), ""))
        if cookie is None:
            return False
        return int(cookie[1]) > time.time() and hmac.compare_digest(cookie[0], self._signed(int(cookie[1])))

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.post("/sign-in")
        async def sign_in(request: Request) -> Response:
            form = b""
            async for chunk in request.stream():
                if len(form := form + chunk) > _MAX_FORM_BYTES:
                    raise HTTPException(413, "This is too long to be a token.")
            given = parse_qs(form.decode(errors="replace")).get("token", [""])[0]
            if not hmac.compare_digest(given.encode(), self._token):
                return page("sign_in", 401, wrong=True)
            reply = RedirectResponse("./", 303)
            reply.set_cookie(
                _cookie_name(request),
                self._signed(int(time.time()) + SIGN_IN_SECONDS),
                max_age=SIGN_IN_SECONDS,
                httponly=True,
                secure=request.headers.get("origin", "").startswith("https:"),  # TLS ends at a proxy
            )
            return reply

        return router

    def _signed(self, expiry: int) -> str:
        return f"{expiry}.{hmac.digest(self._token, b'signed in until %d' % expiry, 'sha256').hex()}"


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two monitors on one host would sign each other out."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"hardness-{port[1]}" if port else "hardness"
