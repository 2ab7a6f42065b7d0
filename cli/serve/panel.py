"""The context explorer as a host's panel shows it: one session, a page at a time."""

from collections.abc import Sequence

from evolve.cli.serve.slash import usage
from evolve.errors import NotFound
from evolve.hosts.sidecar.protocol import Explore, Explored, PanelPart, PanelText
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.sql import Row
from evolve.projections.views import browse, dag, stretches
from evolve.projections.views.explorer import Context, context_of
from evolve.session.session import LiveSession
from evolve.settings import Settings

# OpenClaw refuses an answer of over 256 KiB or 4,096 values.
ROWS = 50
SHEET = 10_000
"""Characters of each passage."""

_OWNER = """
select 'summary' from summaries where summary_id = $id and session_id = $session
union all select 'message' from messages where message_id = $id and session_id = $session
"""
_ROLES = "select message_id, role from messages where message_id in (select unnest(?::varchar[]))"


def explore(session: LiveSession, asked: Explore, tables: Settings) -> Explored:
    """`tables` are the store's settings, which shape its tables. The session's own shape its context."""
    if not session.stored:
        return Explored(
            "This session is not stored", "It matches a pattern of ignored or stateless sessions."
        )
    if asked.id is None:
        try:
            return _context(context_of(session.log, session.id, session.settings), session, asked.page)
        except NotFound:
            return Explored("Nothing is stored yet", "The context appears here after the first turn.")
    with Projector(session.log, tables).reading() as connection:
        match connection.execute(_OWNER, {"id": asked.id, "session": session.id}).fetchone():
            case ("summary",):
                return _summary(connection, browse.summary(connection, asked.id), asked.page)
            case ("message",):
                return _message(stretches.message(connection, asked.id), asked.page)
    return Explored("Not found", "This session has no such summary or message.")


def _context(context: Context, session: LiveSession, page: int) -> Explored:
    note = usage(context.tokens, session)
    if context.unlisted:
        note += f" The oldest {context.unlisted:,} messages are counted and not listed."
    parts = [
        PanelPart(p.kind, p.id, p.tokens, p.text, p.reduced) for p in context.parts[page * ROWS :][:ROWS]
    ]
    by_kind = {str(kind): size for kind, size in context.by_kind.items()}
    more = len(context.parts) > (page + 1) * ROWS
    return Explored("What the model sees now", note, by_kind, parts=parts, more=more)


def _summary(connection: Connection, row: Row, page: int) -> Explored:
    note, within = f"{row['tokens']:,} tokens", (0, 0)
    if span := dag.spans(connection, row["session_id"]).get(row["summary_id"]):
        note += f" in place of {span.original_tokens:,}, from the messages {span.first:,} to {span.last:,}"
        within = within if span.children else (span.first, span.last + 1)
    names = row["sources"][page * ROWS :][:ROWS]
    roles = dict(connection.execute(_ROLES, [names]).fetchall())
    parts = [
        PanelPart(roles.get(source["id"], "summary"), source["id"], source["tokens"], source["text"])
        for source in stretches.previews(connection, row["session_id"], names, within)
    ]
    passages, longer = _sheets([("Its text", row["text"])], page)
    more = longer or len(row["sources"]) > (page + 1) * ROWS
    return Explored("Summary", f"{note}.", passages=passages, parts=parts, more=more)


def _message(row: Row, page: int) -> Explored:
    texts = [(f"The original, {row['tokens']:,} tokens", row["text"])]
    if reduction := row["reduction"]:
        texts.insert(0, (f"What the model saw, {reduction['tokens']:,} tokens", reduction["text"]))
    texts += [("Calls", "\n\n".join(f"[{call['tool']}] {call['arguments']}" for call in row["calls"]))]
    passages, more = _sheets([*texts, ("Reasoning", row["thinking"] or "")], page)
    title = f"Result of {row['answers']['tool'][:80]}" if row["answers"] else f"{row['role'].title()} message"
    return Explored(title, f"Message {row['seq']:,}, {row['message_id']}", passages=passages, more=more)


def _sheets(texts: Sequence[tuple[str, str]], page: int) -> tuple[list[PanelText], bool]:
    start, end = page * SHEET, (page + 1) * SHEET
    passages = [PanelText(label, text[start:end]) for label, text in texts if len(text) > start]
    return passages, any(len(text) > end for _, text in texts)
