"""grep, describe and expand: the agent's recall, over the whole store."""

from typing import TYPE_CHECKING, Any

import click

from evolve.cli import store
from evolve.cli.options import MAX_PAGE, PROJECT_HELP, common, home, session_option, time_option
from evolve.cli.output import author, print_fields, print_json, say, warn
from evolve.log.log import Log
from evolve.projections.search.index import SearchIndex
from evolve.projections.search.searching import search
from evolve.recall.history import INSTEAD, Query
from evolve.recall.pages import line_range

if TYPE_CHECKING:
    from evolve.projections.search.stored_history import StoredHistory


def _history() -> "StoredHistory":
    from evolve.projections.search.stored_history import StoredHistory

    return StoredHistory(store.projector())


def _range(text: str) -> tuple[int, int]:
    first, dash, last = text.partition("-")
    return int(first or 0), int((last if dash else first) or 0)


@click.command()
@click.argument("pattern")
@click.option("--mode", type=click.Choice(["regex", "full_text"]), default="regex")
@click.option("--scope", type=click.Choice(["messages", "summaries", "both"]), default="both")
@click.option("--sort", type=click.Choice(["relevance", "recency", "hybrid"]), default="relevance")
@session_option
@click.option("--project", help=PROJECT_HELP)
@click.option("--origin", type=click.Choice(["human", "model", "tool", "harness"]), help="Who wrote it.")
@time_option("--since", "Only from then on.")
@time_option("--before", "Only before then.")
@click.option("--limit", type=click.IntRange(1, 100 * MAX_PAGE), default=50, help="Most hits (50).")
@common
def grep(session: str | None, as_json: bool, **options: Any) -> None:
    """Search messages, tool arguments and summaries.

    A regex is RE2 and ignores case unless it starts with (?-i); its hits come newest first. Full text takes
    plain words or a question, and gives the best hits first; a "quoted phrase" must be there. If a regex
    matches nothing, its words are searched for as full text.
    """
    index = SearchIndex(Log(home()), store.warner())
    hits = search(index, store.tables, Query(session=store.session_named(session), **options), None)
    if hits.instead:
        warn(INSTEAD)
    if as_json:
        print_json(hits.best)
        return
    for hit in hits.best:
        day = f"{hit.created_at.astimezone():%Y-%m-%d}" if hit.created_at else None
        say("  ".join(filter(None, [hit.id, author(hit.origin, hit.sender), hit.session_id, day, hit.title])))
        say(f"    {' '.join(hit.snippet.split())}")
        for other in hit.companions:
            text = " ".join(other.text.split())
            say(f"    {other.relation}, {other.id}, {author(other.origin, other.sender)}: {text}")
    warn(
        f"{len(hits.best):,} of {'up to ' * hits.estimated}{hits.total:,} matches."
        if hits.total
        else "No matches."
    )


@click.command()
@click.argument("id")
@common
def describe(id: str, as_json: bool) -> None:
    """Show a summary and what it was made from, or a message."""
    history = _history()
    item = history.find(id, None)
    fields: dict[str, Any] = {name: getattr(item, name) for name in item.__struct_fields__}
    if item.depth is not None:
        fields["messages"] = len(history.under(item, levels=None, messages=True))
        fields["sources"] = [source.id for source in history.under(item, levels=1, messages=True)]
    text = history.texts([item])[0]
    if as_json:
        print_json(fields | {"text": text})
    else:
        print_fields(fields | {"sources": ", ".join(fields.get("sources", ())) or None})
        say(f"\n{text}")


@click.command()
@click.argument("id")
@click.option("--lines", type=_range, metavar="A-B", help="Only these lines of a message.")
@click.option(
    "--around", type=click.IntRange(0, 10**6), default=0, metavar="N", help="Also N messages on each side."
)
@click.option("--limit", type=click.IntRange(1), help="Most messages. Default: all.")
@click.option("--offset", type=click.IntRange(0), default=0, help="Messages to skip.")
@common
def expand(
    id: str, lines: tuple[int, int] | None, around: int, limit: int | None, offset: int, as_json: bool
) -> None:
    """Print the original messages under a summary, or one message, whole."""
    from evolve.formats.openai import to_chat

    history = _history()
    item = history.find(id, None)
    if (lines or around) and item.depth is not None:
        raise click.UsageError(f"--{'lines' if lines else 'around'} is for a message, and this is a summary")
    rows = []
    for message_id, message in history.originals(item, around)[offset:][:limit]:
        text = line_range(message.text, *lines) if lines else message.text
        row = {
            "id": message_id,
            "session_id": item.session_id,
            "role": message.role,
            "origin": message.origin,
            "sender": (sender := message.sender.label if message.sender else None),
        }
        chat = {key: value for key, value in to_chat(message).items() if key.startswith("tool_")}
        rows.append(row | {"text": text} | chat | ({} if lines else {"blocks": message.blocks}))
        if not as_json:
            calls = [f"[calls {call.tool}] {call.arguments}" for call in message.calls]
            say("\n".join(filter(None, [f"── {author(message.origin, sender)} {message_id}", text, *calls])))
    if as_json:
        print_json(rows)
