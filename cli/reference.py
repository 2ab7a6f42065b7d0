"""The manual's reference of commands, settings and tables, from the code that defines them."""

from collections.abc import Iterable, Iterator
from typing import get_args

import click
import msgspec

from evolve import config
from evolve.cli.main import main
from evolve.cli.options import MAX_PAGE
from evolve.projections.tables import TABLES
from evolve.settings import Settings

_PAGE = """\
<!-- Written by `make schemas`. Edit cli/reference.py, or the help, settings and tables in the code. -->
# Reference

## Commands

`evolve COMMAND --help` explains each option.

- `--home` or `EVOLVE_HOME` picks the store. With `--json`, a command writes only JSON to stdout.
- The exit code is 0 for success, 1 for a failure or a failed check, and 2 for wrong usage.
- `WHEN` is a date, or an age such as `12h` or `7d`. Any unique part of a session's id names it.
- `--project` filters by the project of that name or folder name, or else by those whose names hold it.
- Lists come in pages of `--limit` rows, at most {max_page:,}, and `--offset` moves on.

{commands}

## Settings

[Operations](operations.md#change-a-setting) says where to set them, and
[the schema](../schemas/config.schema.json) has their ranges.

{settings}

lossless-claw's variables work too: {variables}.

## Tables

[Operations](operations.md#ask-in-sql) has queries. Each column has a comment, in `duckdb_columns()`.

{tables}
"""


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _option(option: click.Parameter, context: click.Context) -> str:
    choices = option.make_metavar(context) if isinstance(option.type, click.Choice) else ""
    return f"`{'/'.join(option.opts)} {choices.strip('[]{}')}".rstrip() + "`"


def _commands(group: click.Group, *path: str) -> Iterator[list[str]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        assert command
        if not isinstance(command, click.Group) or command.invoke_without_command:
            arguments = [piece for one in command.params for piece in one.get_usage_pieces(context)]
            options = [
                _option(one, context)
                for one in command.params
                if isinstance(one, click.Option) and not one.hidden and one.name not in ("home", "as_json")
            ]
            summary = (command.help or "").partition("\n\n")[0]
            yield [f"`{' '.join([*path, name, *arguments])}`", summary, " ".join(options)]
        if isinstance(command, click.Group):
            yield from _commands(command, *path, name)


def _settings() -> Iterator[list[str]]:
    defaults = config.flatten(msgspec.to_builtins(Settings()))
    for key, kind in config.KEYS.items():
        yield [f"`{key}`", f"`{msgspec.json.encode(defaults[key]).decode()}`", get_args(kind)[1].description]


def reference() -> str:
    tables = ([f"`{name}`", table.comment, ", ".join(table.columns)] for name, table in TABLES.items())
    return _PAGE.format(
        max_page=MAX_PAGE,
        commands=_table(["`evolve …`", "Does", "Options"], _commands(main)),
        settings=_table(["Key", "Default", "Meaning"], _settings()),
        variables=", ".join(
            f"`{name}`" + ("" if name == config.lcm_variable(key) else f" (for `{key}`)")
            for name, key in sorted(config.LCM_VARIABLES.items())
        ),
        tables=_table(["Table", "Holds", "Columns"], tables),
    )
