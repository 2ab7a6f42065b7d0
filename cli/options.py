"""Options that many commands share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import click

from evolve.store.layout import find_home

Command = TypeVar("Command", bound=Callable[..., Any])

MAX_PAGE = 1000
PROJECT_HELP = "Only the project of this name or folder, or else those whose names hold it."


def _remember_home(ctx: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value is not None:
        ctx.meta["home"] = value


def home() -> Path:
    """The store that `--home`, before or after the subcommand, or the environment names."""
    return find_home(click.get_current_context().meta.get("home"))


home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    is_eager=True,  # other options are checked against the store
    callback=_remember_home,
    help="The store. Default: $EVOLVE_HOME, else ~/.evolve.",
)


def common(command: Command) -> Command:
    """`--home`, and `--json` as the argument `as_json`."""
    return home_option(click.option("--json", "as_json", is_flag=True, help="Print only JSON.")(command))


def paged(command: Command) -> Command:
    limit = click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=50, help="Rows a page (50).")
    offset = click.option("--offset", type=click.IntRange(0, 2**40), default=0, help="Rows to skip.")
    return limit(offset(command))


def _moment(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([mhdw])", text):
            unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[ago[2]]
            return datetime.now(UTC) - timedelta(**{unit: int(ago[1])})
        return datetime.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text).astimezone(
            UTC
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is neither a date such as 2026-03-01 nor an age such as 7d") from None


def _moment_not_in_minutes(text: str) -> datetime:
    if re.fullmatch(r"\d+m", text):
        raise ValueError(f"{text!r} could be minutes or months: give hours or days, such as 6h or 180d")
    return _moment(text)


def time_option(name: str, help: str, *, minutes: bool = True) -> Callable[[Command], Command]:
    """Gives an aware datetime. A date or time without a zone is local."""
    parse = _moment if minutes else _moment_not_in_minutes
    return click.option(name, type=parse, metavar="WHEN", help=f"{help} A date, or an age such as 12h or 7d.")


budget_option = click.option("--budget", type=int, metavar="N", help="Tokens that a context may hold.")
session_option = click.option("--session", metavar="ID", help="Only this session; any unique part of its id.")


cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Spread the work over the workers of this Dask scheduler."
)


def limit_options(command: Command) -> Command:
    """A live benchmark's limits, as arguments with the names of the settings under `bench`."""
    for name, least in {"seconds": 1, "tool-calls": 0, "turns": 1, "input-tokens": 1}.items():
        help = f"For each arm. Default: the setting bench.max_{name.replace('-', '_')}."
        command = click.option(f"--max-{name}", type=click.IntRange(least), metavar="N", help=help)(command)
    return command
