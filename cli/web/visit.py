"""One request: what it asks for, and the store as it is at that moment."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from starlette.responses import HTMLResponse, RedirectResponse

from evolve import config
from evolve.cli.web.jobs import BenchmarkRunner
from evolve.cli.web.rendering import link, render
from evolve.errors import InvalidInput
from evolve.log.log import Log
from evolve.projections.build.projector import Projector

PAGE = 50
WAIT_SECONDS = 10.0
"""A command waits minutes for a busy store, but a page should say that it is busy."""

Choice = TypeVar("Choice", bound=str)


class Page(Struct, frozen=True):
    rows: Sequence[Any]
    earlier: str | None
    later: str | None
    """Links."""


class Visit:
    def __init__(self, log: Log, jobs: BenchmarkRunner, path: str, fields: Mapping[str, str]) -> None:
        self.log, self.jobs, self.path, self.fields = log, jobs, path, fields
        self.settings = config.load(log.home)
        self.problems: list[str] = []
        self.projector = Projector(log, self.settings, self.problems.append, WAIT_SECONDS)

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str, default: int = 0, least: int = 0, most: int = 10**9) -> int:
        given = self.text(name).strip()
        if not given:
            return default
        if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
            raise InvalidInput(f"{name} is a whole number from {least:,} to {most:,}, not {given!r:.40}")
        return int(given)

    def choice(self, name: str, allowed: Sequence[Choice]) -> Choice | None:
        found = next((value for value in allowed if value == self.text(name)), None)
        if self.text(name) and not found:
            raise InvalidInput(f"{name} is one of {', '.join(allowed)}, not {self.text(name)!r:.40}")
        return found

    def paging(self, name: str = "offset") -> dict[str, Any]:
        """One row more than is shown, which tells whether there is a further page."""
        return {"limit": PAGE + 1, "offset": self.number(name)}

    def page(self, rows: Sequence[Any], name: str = "offset") -> Page:
        """`rows` begin at the offset."""
        offset = self.number(name)
        earlier = self.changed(**{name: max(offset - PAGE, 0)}) if offset else None
        return Page(rows[:PAGE], earlier, self.changed(**{name: offset + PAGE}) if rows[PAGE:] else None)

    def changed(self, **fields: Any) -> str:
        """A link to this page."""
        return link(self.path, **{**self.fields, **fields})

    def show(self, template: str, /, status: int = 200, **shown: Any) -> HTMLResponse:
        return render(template, status, visit=self, problems=list(dict.fromkeys(self.problems)), **shown)


def go(path: str, /, **query: Any) -> RedirectResponse:
    return RedirectResponse(link(path, **query), 303)
