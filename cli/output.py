"""Printing rows. Transcript text stays text: it can drive neither a terminal nor a spreadsheet."""

import csv
import re
import sys
from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from types import SimpleNamespace
from typing import Any

import click
import msgspec

from evolve.tokens import shorten

Fields = Mapping[str, Any]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
# Where a spreadsheet with another separator starts a cell. A dash that calls nothing is a list's or a flag's.
_INNER_FORMULA = re.compile(r'(?<=[;\t\r\n])(?=[ "]{0,9}(?:[=@＝＠]|[+\-＋－][^;\r\n]{0,200}?(?:\w\(|\|)))')


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    click.echo(harmless(text))


def warn(text: str) -> None:
    click.echo(harmless(text), err=True)


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value)))


def _cell(value: Any, width: int) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone() if value.tzinfo else value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.4f}".rstrip("0").rstrip(".")
    return "" if value is None else harmless(shorten(str(value), width // 4))


def print_table(
    rows: Sequence[Fields], *, width: int = 100, empty: str = "No rows.", right: Container[str] = ()
) -> None:
    """One line a row, with cells cut to `width` characters. Numbers and the `right` columns align right."""
    from rich.cells import cell_len

    if not rows:
        say(empty)
        return
    names = list(rows[0])
    body = [
        [harmless(name) for name in names],
        *([_cell(row[name], width) for name in names] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*body, strict=True)]
    numeric = [name in right or any(type(row[name]) in (int, float) for row in rows) for name in names]
    body.insert(1, ["─" * size for size in widths])
    for line in body:
        gaps = [" " * (size - cell_len(cell)) for cell, size in zip(line, widths, strict=True)]
        cells = (
            gap + cell if number else cell + gap
            for cell, gap, number in zip(line, gaps, numeric, strict=True)
        )
        click.echo("  ".join(cells).rstrip())


def print_fields(row: Fields) -> None:
    width = max(map(len, row))
    for name, value in row.items():
        if value is not None:
            click.echo(f"{name:<{width}}  {_cell(value, 400)}")


def print_csv(names: Sequence[str], rows: Sequence[Fields]) -> None:
    def inert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "'" * bool(_FORMULA.match(value)) + _INNER_FORMULA.sub("'", value)

    # A cell with a lone CR would start a new row, and csv quotes it only if its own lines end in CRLF.
    writer = csv.writer(SimpleNamespace(write=lambda line: sys.stdout.write(line[:-2] + "\n")))
    writer.writerow(map(inert, names))
    writer.writerows(map(inert, row.values()) for row in rows)


def print_page(
    rows: Sequence[Fields], columns: Sequence[str], as_json: bool, paging: Fields, *, empty: str
) -> None:
    """JSON has every column. A table has these, and says how to go on if the page is full."""
    if as_json:
        print_json(rows)
        return
    print_columns(rows, *columns, empty=empty)
    if len(rows) == paging.get("limit"):
        warn(f"There may be more: --offset {paging['offset'] + len(rows)}")


def print_columns(rows: Sequence[Fields], *columns: str, width: int = 80, empty: str = "No rows.") -> None:
    print_table([{name: row[name] for name in columns} for row in rows], width=width, empty=empty)


def author(origin: str, sender: str | None) -> str:
    return f"{origin} ({sender})" if sender else origin
