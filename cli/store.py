"""The store that a command works on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from evolve import config
from evolve.cli.options import PROJECT_HELP, home
from evolve.cli.output import warn
from evolve.errors import InvalidInput, NotFound
from evolve.log.log import Log
from evolve.settings import Settings

if TYPE_CHECKING:
    from evolve.projections.build.projector import Projector
    from evolve.projections.connections import Connection

EMPTY = "Nothing is stored yet. `evolve import` reads your agents' transcripts."


def settings(**flags: Any) -> Settings:
    stored = config.load(home())
    try:
        return config.override(stored, flags)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None


def projector() -> "Projector":
    from evolve.projections.build.projector import Projector

    return Projector(Log(home()), settings(), warner())


def warner() -> Callable[[str], None]:
    """Tells of each damage once."""
    return cache(lambda problem: warn(f"Warning: {problem}. Run `evolve doctor`."))


@contextmanager
def tables() -> Iterator["Connection"]:
    with projector().reading() as connection:
        yield connection


def session_named(name: str | None) -> str | None:
    if name is None:
        return None
    from evolve.projections.views import browse

    with tables() as connection:
        return browse.session_named(connection, name)


def sessions_active(since: datetime | None, before: datetime | None, among: Sequence[str]) -> list[str]:
    """Of these, or else of all."""
    from evolve.projections.views import browse

    with tables() as connection:
        rows = browse.sessions(connection, since=since, before=before, limit=2**62, offset=0)
    if not (found := [row["session_id"] for row in rows if not among or row["session_id"] in among]):
        raise NotFound("no stored session was active then")
    return found


def _known_project(_context: click.Context, _option: click.Parameter, part: str | None) -> str | None:
    if part is not None:
        from evolve.projections.search.reach import projects_named

        with tables() as connection:
            rows = connection.execute("from internal.projects").fetchall()
        projects_named(part, (project for (project,) in rows))
    return part


project_option = click.option("--project", callback=_known_project, help=PROJECT_HELP)
