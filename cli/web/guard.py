"""Who may ask: a browser on this machine that was given the token, from the page itself."""

import secrets
from urllib.parse import urlencode

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from evolve.cli.web.rendering import ROOT, problem

_COOKIE = "evolve"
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
    """Browsers send a cookie to every port of a host. So ours is for a secret path, and is no use without."""

    def __init__(self, token: str, port: int) -> None:
        self._token, self._cookie = token, secrets.token_urlsafe(24)
        self.root = f"/{secrets.token_hex(12)}"
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, request: Request, proceed: RequestResponseEndpoint) -> Response:
        response = self._answer(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        host, origin, path = request.headers.get("host"), request.headers.get("origin"), request.url.path
        reads = request.method in ("GET", "HEAD")
        if host not in self._hosts:
            return problem(403, "This page answers only at 127.0.0.1 and localhost, on its own port.")
        if origin != f"http://{host}" and (origin or not reads):
            return problem(403, "The request did not come from this page.")
        if reads and _is(request.query_params.get("token", ""), self._token):
            return self._admit(request)
        if _is(path[: len(self.root)], self.root) and _is(request.cookies.get(_COOKIE, ""), self._cookie):
            ROOT.set(self.root)
            return None
        if reads and path.startswith("/static/"):  # so that a refusal has its style
            return None
        return problem(401, "Open the address that `evolve ui` printed. It has a new token at each start.")

    def _admit(self, request: Request) -> Response:
        """The token is exchanged for the cookie, and leaves the address bar."""
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        path = self.root + request.url.path.removeprefix(self.root)
        response = RedirectResponse(request.url.replace(path=path, query=rest), 303)
        # Not strict, since `--open` comes here from a file.
        response.set_cookie(_COOKIE, self._cookie, path=f"{self.root}/", httponly=True, samesite="lax")
        return response


def _is(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
