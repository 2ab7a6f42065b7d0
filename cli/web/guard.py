"""Who may ask: a browser on this machine that was given the token, from the page itself."""

import secrets
from urllib.parse import urlencode

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from evolve.cli.web.rendering import problem

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # With no-referrer, a browser would send our own forms with the origin `null`.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, token: str, port: int) -> None:
        self._token = token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        # Browsers share cookies between ports, and each store may have a page open.
        self._cookie = f"evolve-{port}"

    async def __call__(self, request: Request, proceed: RequestResponseEndpoint) -> Response:
        response = self._answer(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        host, origin = request.headers.get("host"), request.headers.get("origin")
        reads = request.method in ("GET", "HEAD")
        if host not in self._hosts:
            return problem(403, "This page answers only at 127.0.0.1 and localhost, on its own port.")
        if origin != f"http://{host}" and (origin or not reads):
            return problem(403, "The request did not come from this page.")
        if reads and self._is_token(request.query_params.get("token", "")):
            return self._admit(request)
        if self._is_token(request.cookies.get(self._cookie, "")):
            return None
        if reads and request.url.path.startswith("/static/"):  # so that a refusal has its style
            return None
        return problem(401, "Open the address that `evolve ui` printed. It has a new token at each start.")

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._token)

    def _admit(self, request: Request) -> Response:
        """The token moves into a cookie, and out of the address bar."""
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse(request.url.replace(query=rest), 303)
        response.set_cookie(self._cookie, self._token.decode(), httponly=True, samesite="strict")
        return response
