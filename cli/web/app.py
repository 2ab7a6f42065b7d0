"""The routes. A GET only reads, and whatever changes the store is a POST."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from evolve.cli.web import benchmark, context, learning, sessions, usage
from evolve.cli.web.guard import Guard
from evolve.cli.web.jobs import BenchmarkRunner
from evolve.cli.web.rendering import problem
from evolve.cli.web.visit import Visit
from evolve.errors import Busy, DamagedLog, EvolveError, InvalidInput, NotFound
from evolve.log.log import Log

View = Callable[[Visit], Response]

PAGES: dict[str, View] = {
    "/": sessions.listing,
    "/search": sessions.search,
    "/session": sessions.session,
    "/context": context.explorer,
    "/summary": context.summary,
    "/message": context.message,
    "/experiences": learning.experience_list,
    "/experience": learning.experience,
    "/proposals": learning.proposal_list,
    "/proposal": learning.proposal,
    "/usage": usage.overview,
    "/bench": benchmark.overview,
    "/bench/progress": benchmark.progress,
    "/bench/run": benchmark.run,
    "/bench/ledger": benchmark.replay_ledger,
    "/bench/file": benchmark.file,
}
ACTIONS: dict[str, View] = {
    "/experience/add": learning.add,
    "/experience/edit": learning.edit,
    "/experience/accept": learning.accept,
    "/experience/retract": learning.retract,
    "/proposals/draft": learning.draft,
    "/proposal/decide": learning.decide,
    "/bench/replay": benchmark.start_replay,
    "/bench/live": benchmark.start_live,
    "/bench/cancel": benchmark.cancel,
}

_STATUS: dict[type[Exception], int] = {InvalidInput: 400, NotFound: 404, Busy: 503}
_LARGEST_FORM = 2**16


def create(home: Path, token: str, port: int) -> Starlette:
    log, jobs, guard = Log(home), BenchmarkRunner(home), Guard(token, port)

    def route(path: str, view: View, method: str) -> Route:
        async def answer(request: Request) -> Response:
            fields = await _form(request) if method == "POST" else dict(request.query_params)
            return await run_in_threadpool(lambda: view(Visit(log, jobs, path, fields)))

        return Route(guard.root + path, answer, methods=[method])

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        jobs.close()

    return Starlette(
        routes=[
            *(route(path, view, "GET") for path, view in PAGES.items()),
            *(route(path, view, "POST") for path, view in ACTIONS.items()),
            Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={
            **dict.fromkeys([EvolveError, OSError, HTTPException], _explained),
            500: _crashed,
        },
        lifespan=lifespan,
    )


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LARGEST_FORM:
            raise InvalidInput(f"a form holds at most {_LARGEST_FORM:,} bytes")
    return dict(parse_qsl(body.decode(errors="replace")))


def _explained(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(
            error.status_code, "There is no such page." if error.status_code == 404 else error.detail
        )
    advice = ". Run `evolve doctor`." if isinstance(error, DamagedLog) else ""
    return problem(_STATUS.get(type(error), 500), f"{error}{advice}")


def _crashed(_: Request, error: Exception) -> Response:
    return problem(500, "This is a bug in evolve. The terminal that runs `evolve ui` has the details.")
