"""Templates, which escape every value, and the few ways in which they word one."""

import re
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse

from evolve.bench.replay.verdicts import MEANINGS, NAMES, percent
from evolve.cli.output import harmless
from evolve.folds.actions import parse_arguments, values
from evolve.projections.prices import dollars

_ID = re.compile(r"\b((?:msg|sum)_[0-9a-f]{14})\b")
ROOT = ContextVar("root", default="")
"""The secret path under which the pages are. Only a request that was let in is told it."""


def link(path: str, /, **query: Any) -> str:
    """Ids go in the query, where a browser makes nothing of their slashes and dots."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return ROOT.get() + (f"{path}?{given}" if given else path)


def item_link(name: str, **query: Any) -> str:
    return link("/summary" if name.startswith("sum_") else "/message", id=name, **query)


def arguments(text: str) -> str:
    """A call's arguments without JSON's escapes."""
    named = {name: "\n".join(values(value)) for name, value in parse_arguments(text).items()}
    return "\n".join(f"{name}:" + ("\n" if "\n" in value else " ") + value for name, value in named.items())


def _short(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _when(moment: datetime | None, style: str = "%Y-%m-%d %H:%M") -> str:
    return moment.astimezone().strftime(style) if moment else ""


def _beside(text: str, reduced: str) -> Iterator[tuple[bool, str]]:
    """Runs of lines, each with whether the reduction lacks them."""
    for lost, run in groupby(text.splitlines(keepends=True), lambda line: line.strip() not in reduced):
        yield lost, "".join(run)


def _changes(lines: list[str]) -> Iterator[tuple[str, str]]:
    """A unified diff's lines, each with its class, without the two that name the sides."""
    for line in lines[2:]:
        if not line.startswith("@@"):
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line


def _finished(value: Any) -> Any:
    """Control characters are spelled out, so that none reorders or hides the text around it."""
    return harmless(value) if type(value) is str else "" if value is None else value


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finished,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"link": link, "item_link": item_link, "counted": _counted, "HIDDEN": NAMES}
_templates.globals["MEANINGS"] = MEANINGS
_templates.filters |= {
    "n": lambda number: f"{number:,.0f}",
    "short": _short,
    "percent": percent,
    "dollars": dollars,
    "when": _when,
    "arguments": arguments,
    "around_ids": _ID.split,
    "beside": _beside,
    "changes": _changes,
}


def render(template: str, /, status: int = 200, **shown: Any) -> HTMLResponse:
    page = _templates.get_template(f"{template}.html").render({"problems": ()} | shown)
    return HTMLResponse(page.encode(errors="replace"), status)


def problem(status: int, message: str) -> HTMLResponse:
    return render("problem", status, code=status, message=message)
