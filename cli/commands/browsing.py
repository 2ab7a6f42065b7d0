"""The commands `sessions`, `messages`, `summaries` and `export`."""

import sys
from pathlib import Path, PureWindowsPath
from typing import Any

import click
import msgspec

from evolve.cli import store
from evolve.cli.options import MAX_PAGE, Command, common, home, paged, session_option, time_option
from evolve.cli.output import Fields, author, print_fields, print_json, print_page, say, warn
from evolve.errors import NotFound
from evolve.files import open_private
from evolve.formats.dialects import rejoined
from evolve.projections.views import browse


@click.group()
def sessions() -> None:
    """List and inspect sessions."""


@sessions.command("list")
@click.option("--host", help="Only this host's, such as claude-code.")
@store.project_option
@time_option("--since", "Only those active since then.")
@time_option("--before", "Only those begun before then.")
@click.option("--all", "everything", is_flag=True, help="Also subagents and stubs, which --json always has.")
@paged
@common
def list_sessions(everything: bool, as_json: bool, limit: int, offset: int, **filters: Any) -> None:
    """List sessions, the latest first."""
    paging = {"limit": limit, "offset": offset}
    with store.tables() as connection:
        rows = browse.sessions(
            connection, folded=not (everything or as_json), limit=limit, offset=offset, **filters
        )
        folded = 0 if everything or as_json else browse.folded(connection, **filters)
    if not as_json:
        rows = [row | {"project": PureWindowsPath(row["project"] or "").name} for row in rows]
    if folded:
        warn(f"{folded:,} subagents and stubs are folded away. --all lists them.")
    columns = ["session_id", "ended_at", "project", "message_count", "subagents", "title"]
    none = "No sessions. `evolve import` reads your agents' transcripts."
    print_page(rows, columns, as_json, paging, empty="No session matches." if any(filters.values()) else none)


@sessions.command("show")
@click.argument("session")
@common
def show_session(session: str, as_json: bool) -> None:
    """Show one session. Any unique part of its id will do."""
    with store.tables() as connection:
        row = browse.session(connection, browse.session_named(connection, session))
    (print_json if as_json else print_fields)(row)


@click.group()
def messages() -> None:
    """Read messages."""


def _message_filters(command: Command) -> Command:
    for option in (
        click.argument("name", metavar="[SESSION]", required=False),
        session_option,
        click.option("--role", type=click.Choice(["system", "user", "assistant", "tool"])),
        click.option("--origin", type=click.Choice(["human", "model", "tool", "harness", "evolve"])),
        time_option("--since", "Only from then on."),
        time_option("--before", "Only before then."),
        click.option("--full", is_flag=True, help="Whole texts, not their beginnings."),
        common,
    ):
        command = option(command)
    return command


def _print_messages(name: str | None, session: str | None, as_json: bool, **filters: Any) -> None:
    session_id = store.session_named(name or session)
    with store.tables() as connection:
        rows = browse.messages(connection, session_id=session_id, **filters)
    if not as_json:
        for row in rows:
            row["text"] = "\n".join(filter(None, [row["text"], row["calls"]]))
            row["origin"] = author(row["origin"], row["sender"])
    if filters["full"] and not as_json:
        for row in rows:
            say(f"── {row['seq']} {row['origin']} {row['message_id']}\n{row['text']}")
    else:
        columns = ["message_id", *([] if session_id else ["session_id"]), "seq", "origin", "tokens", "text"]
        print_page(rows, columns, as_json, {} if filters["last"] else filters, empty="No messages.")


@messages.command("list")
@_message_filters
@paged
def list_messages(**options: Any) -> None:
    """List messages from the first on."""
    _print_messages(last=False, **options)


@messages.command()
@_message_filters
@click.option("-n", "--limit", "--count", type=click.IntRange(1, MAX_PAGE), default=20, help="How many (20).")
def tail(**options: Any) -> None:
    """List the latest messages."""
    _print_messages(last=True, offset=0, **options)


@click.group()
def summaries() -> None:
    """List and read summaries."""


@summaries.command("list")
@click.argument("name", metavar="[SESSION]", required=False)
@session_option
@click.option("--depth", type=click.IntRange(0, 2**31), help="Only this depth; leaves are 0.")
@paged
@common
def list_summaries(name: str | None, session: str | None, as_json: bool, **filters: Any) -> None:
    """List summaries, each session's in the order made."""
    session_id = store.session_named(name or session)
    with store.tables() as connection:
        rows = browse.summaries(connection, session_id=session_id, **filters)
    columns = ["summary_id", *([] if session_id else ["session_id"]), "depth", "tokens", "text"]
    print_page(rows, columns, as_json, filters, empty="No summaries. `evolve compact` makes them.")


@summaries.command("show")
@click.argument("summary_id")
@common
def show_summary(summary_id: str, as_json: bool) -> None:
    """Show one summary, with what it was made from."""
    with store.tables() as connection:
        row = browse.summary(connection, summary_id)
    if as_json:
        print_json(row)
        return
    fields: Fields = row | {
        "text": None,
        "sources": ", ".join(row["sources"]),
        "parents": ", ".join(row["parents"]) or None,
    }
    print_fields(fields)
    say(f"\n{row['text']}")


@click.command()
@click.argument("session")
@click.option("--format", "style", type=click.Choice(["openai", "markdown"]), default="openai")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: print it.")
@click.option("--all", "everything", is_flag=True, help="With abandoned branches and the host's asides.")
@common
def export(session: str, style: str, output: Path | None, everything: bool, as_json: bool) -> None:
    """Write a session's original messages as OpenAI messages or Markdown."""
    from evolve.folds.timeline import conversation
    from evolve.formats.markdown import markdown
    from evolve.formats.openai import to_chat
    from evolve.log.log import Log

    session_id = store.session_named(session) or session
    if not (events := Log(home()).read(session_id)):
        raise NotFound(f"there is no session {session!r}")
    originals = conversation(events, everything=everything)
    if style == "markdown" and not as_json:
        text = markdown(session_id, originals)
    else:
        originals = list(rejoined(originals))
        chats = [to_chat(message, whole=True) for message in originals]
        for chat, message in zip(chats, originals, strict=True):
            if message.sender and message.sender.label:
                chat["name"] = message.sender.label
        text = msgspec.json.format(msgspec.json.encode(chats)).decode() + "\n"
    if output:
        with open(output, "wb", opener=open_private) as file:
            file.write(text.encode())
    elif sys.stdout.isatty():
        say(text)
    else:
        click.echo(text.encode(), nl=False)
