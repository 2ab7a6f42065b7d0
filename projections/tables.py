"""The tables, with the comments that DuckDB clients show. docs/tables.md is checked against this."""

from msgspec import Struct

TEXT = "VARCHAR USING COMPRESSION zstd"
TIME = "TIMESTAMPTZ"


class Table(Struct, frozen=True):
    comment: str
    columns: dict[str, tuple[str, str]]
    """Each column's type and comment."""


_SESSION = {"session_id": ("VARCHAR", "The session.")}
_LATEST = {"seq": ("INTEGER", "The session's latest message at the time.")}

TABLES = {
    "sessions": Table(
        "One transcript of one agent.",
        {
            "session_id": ("VARCHAR", "The id given to the Python API, or `host:id` for an import."),
            "host": ("VARCHAR", "The program that ran the agent."),
            "project": ("VARCHAR", "The name given, else the git repository, else the working folder."),
            "parent_id": ("VARCHAR", "The session that this one came from."),
            "relation": ("VARCHAR", "How it came from it: `subagent`, `fork` or `rollover`."),
            "key": ("VARCHAR", "The host's name for the conversation, shared across rollovers."),
            "agent": ("VARCHAR", "Which of the host's agents owns it."),
            "cwd": ("VARCHAR", "The working folder."),
            "source": ("VARCHAR", "The file that it was first read from."),
            "title": ("VARCHAR", "The start of its first request."),
            "started_at": (TIME, "When it began."),
            "ended_at": (TIME, "The time of its latest message."),
            "message_count": ("INTEGER", "Its rows in `messages`."),
            "token_count": ("BIGINT", "The sum of their tokens."),
        },
    ),
    "messages": Table(
        "Every message, whole. The parts of one response are one row.",
        {
            "message_id": ("VARCHAR", "Unique in the store; `evolve expand` opens it."),
            **_SESSION,
            "seq": ("INTEGER", "Its place in the session, from 0."),
            "turn": ("INTEGER", "How many human messages there have been, this one included."),
            "task": ("INTEGER", "From 0; rises after `/new`, `/reset`, closing, or 30 idle minutes."),
            "conversation": ("INTEGER", "From 0; rises with each `/reset`."),
            "role": ("VARCHAR", "`system`, `user`, `assistant` or `tool`."),
            "origin": ("VARCHAR", "Who wrote it: `human`, `model`, `tool`, `harness` or `evolve`."),
            "text": (TEXT, "The original text."),
            "calls": (TEXT, "Its calls as plain text, for searching. `tool_calls` has them exactly."),
            "thinking": (TEXT, "The model's reasoning, if it is readable."),
            "tokens": ("INTEGER", "By evolve's ruler, with its calls and reasoning."),
            "created_at": (TIME, "When it was written, if the host says."),
            "abandoned": ("BOOLEAN", "On a branch that the user rewound."),
            "aside": ("BOOLEAN", "Never part of a context: a host's own summary, an echo, a nested call."),
            "event_ids": ("VARCHAR[]", "Its rows in `events`, which hold images and signatures too."),
        },
    ),
    "tool_calls": Table(
        "One row a call, joined to its result.",
        {
            **_SESSION,
            "seq": ("INTEGER", "The message that makes the call."),
            "position": ("INTEGER", "Its place among that message's calls."),
            "call_id": ("VARCHAR", "The host's id for it. These repeat."),
            "tool": ("VARCHAR", "The tool's name."),
            "arguments": (TEXT, "As the model wrote them: JSON for most tools."),
            "kind": ("VARCHAR", "`shell`, `read`, `edit`, `search`, `recall` or `other`, on any host."),
            "command": (TEXT, "A shell's command line or a search's pattern."),
            "path": ("VARCHAR", "The first file that it names."),
            "result_seq": ("INTEGER", "The message that holds its result; null if none came."),
            "is_error": ("BOOLEAN", "It failed, by the host's flag, the exit code or the result's opening."),
            "exit_code": ("BIGINT", "A command's exit status, where the host gives it."),
        },
    ),
    "usage": Table(
        "What providers reported, one row a response.",
        {
            **_SESSION,
            "seq": ("INTEGER", "The response."),
            "model": ("VARCHAR", "The model that gave it."),
            "input_tokens": ("BIGINT", "The whole prompt, cached or not."),
            "output_tokens": ("BIGINT", "The response."),
            "cache_read_tokens": ("BIGINT", "The part of the prompt that was read from the cache."),
            "cache_write_tokens": ("BIGINT", "The part that was written to it."),
        },
    ),
    "summaries": Table(
        "The nodes of each session's summary DAG, in their latest wording.",
        {
            "summary_id": ("VARCHAR", "Unique in the store; `evolve expand` opens it."),
            **_SESSION,
            **_LATEST,
            "depth": ("INTEGER", "0 over messages, else more than any summary under it."),
            "text": (TEXT, "The summary."),
            "tokens": ("INTEGER", "By evolve's ruler."),
            "model": ("VARCHAR", "The model that wrote its narrative, if one did."),
            "fallback": ("BOOLEAN", "A model was configured, and it was made without."),
            "created_at": (TIME, "When it was made."),
        },
    ),
    "summary_sources": Table(
        "The edges of the DAG.",
        {
            "summary_id": ("VARCHAR", "The summary."),
            "source_id": ("VARCHAR", "A message or summary that it was made from."),
            "position": ("INTEGER", "The source's place among them, from 0."),
            **_SESSION,
        },
    ),
    "reductions": Table(
        "The shorter forms in which the model saw large messages.",
        {
            "message_id": ("VARCHAR", "The message."),
            **_SESSION,
            **_LATEST,
            "reducer": ("VARCHAR", "The rule that shortened it."),
            "text": (TEXT, "What the model saw."),
            "tokens": ("INTEGER", "By evolve's ruler."),
        },
    ),
    "injections": Table(
        "Text that evolve added to a context.",
        {
            **_SESSION,
            **_LATEST,
            "task": ("INTEGER", "The task that it was added to."),
            "type": ("VARCHAR", "`reset`, `experiences` or `skills`."),
            "text": (TEXT, "What the model saw."),
            "sources": ("VARCHAR[]", "The messages, experiences or skills that it drew on."),
        },
    ),
    "corrections": Table(
        "Human messages that correct the agent.",
        {
            **_SESSION,
            "seq": ("INTEGER", "The message."),
            "text": (TEXT, "Its text."),
            "explicit": ("BOOLEAN", "The user or host said so; else it was detected."),
            "cue": ("VARCHAR", "What gave it away."),
        },
    ),
    "stuck_signals": Table(
        "One row each time the stuck detector fires.",
        {
            **_SESSION,
            "seq": ("INTEGER", "The message at which it fired."),
            "kind": ("VARCHAR", "The kind of loop."),
            "evidence": ("VARCHAR", "What was repeated, and how often."),
        },
    ),
    "experiences": Table(
        "Lessons, merged across the sessions of a project.",
        {
            "experience_id": ("VARCHAR", "Unique in the store."),
            "kind": ("VARCHAR", "`correction`, `successful-procedure` or `failure-pattern`."),
            "project": ("VARCHAR", "Where it was learned, and is offered."),
            "text": ("VARCHAR", "The lesson, with secrets masked."),
            "confidence": ("DOUBLE", "From 0 to 1."),
            "status": ("VARCHAR", "`active` (offered), `candidate`, `deprecated` or `retracted`."),
        },
    ),
    "experience_evidence": Table(
        "The messages that each experience was drawn from.",
        {"experience_id": ("VARCHAR", "The experience."), **_SESSION, "seq": ("INTEGER", "The message.")},
    ),
    "mutations": Table(
        "Lasting changes of behaviour, each of which needs the user's approval.",
        {
            "mutation_id": ("VARCHAR", "Unique in the store."),
            "type": ("VARCHAR", "`skill`, `setting` or `capsule`."),
            "name": ("VARCHAR", "The skill's name, the setting's key or the capsule's id."),
            "project": ("VARCHAR", "Where a skill or a capsule applies."),
            "status": ("VARCHAR", "`proposed`, `active`, `superseded`, `rejected` or `rolled_back`."),
            "text": ("VARCHAR", "A SKILL.md, the setting's value or the capsule's JSON."),
            "reason": ("VARCHAR", "Why it was proposed."),
            "proposed_at": (TIME, "When it was."),
            "decided_at": (TIME, "When the user last approved, rejected or rolled it back."),
        },
    ),
    "routings": Table(
        "The active skills that matched each task. `injections` has those that were shown.",
        {
            **_SESSION,
            "seq": ("INTEGER", "The request that it first matched."),
            "task": ("INTEGER", "The task."),
            "mutation_id": ("VARCHAR", "The skill."),
        },
    ),
    "events": Table(
        "The raw log. `log_offset` gives the order of arrival.",
        {
            **_SESSION,
            "log_offset": ("INTEGER", "Its place in the session's log, from 0."),
            "kind": ("VARCHAR", "The kind of event."),
            "event_id": ("VARCHAR", "Unique in its session."),
            "created_at": (TIME, "When it happened, if known."),
            "data": ("JSON", "The event; only its kind, id and time if in a blob."),
            "blob": ("VARCHAR", "The SHA-256 of the blob that holds it."),
        },
    ),
}

TEXT_MARK = b"\x01"
"""JSON cannot hold this byte, so it can stand for a message's text in that message's event."""

# The same text would otherwise fill the disk twice. Two halves, so that a query on other kinds joins nothing.
# The last filter drops no row, but has DuckDB keep the events in memory for the join, and not the texts.
VIEWS = {
    "events": """
        select session_id, log_offset, kind, event_id, created_at, data::json as data, blob
        from internal.events where text_seq is null
        union all
        select e.session_id, log_offset, 'message', event_id, e.created_at,
            replace(data, chr(1), to_json(text))::json, null
        from main.messages m join internal.events e on m.session_id = e.session_id and seq = text_seq
        where kind = 'message'"""
}

INTERNAL = {
    "internal.events": Table(
        "The raw log, without the text that `messages` has.",
        TABLES["events"].columns
        | {
            "data": (TEXT, "The event, with U+0001 in place of that text."),
            "text_seq": ("INTEGER", "The message that has it; null if the event is whole."),
        },
    ),
    "internal.checkpoints": Table(
        "How far each session's rows are derived.",
        {
            **_SESSION,
            "stamp": ("VARCHAR", "The state of the session's files when they were read."),
            "sealed_stamp": ("VARCHAR", "What that becomes if they are only sealed."),
            "state": ("BLOB", "The fold at the start of the latest turn."),
        },
    ),
    "internal.lessons": Table(
        "Each session's observations, before they are merged.",
        {**_SESSION, **_LATEST, "project": ("VARCHAR", "The session's."), "lesson": ("BLOB", "Packed.")},
    ),
    "internal.milestones": Table(
        "The cuts and boundaries that are not on an abandoned branch.",
        {
            **_SESSION,
            **_LATEST,
            "event_id": ("VARCHAR", "Its row in `events`."),
            "kind": ("VARCHAR", "`cut`, or a boundary's reason."),
            "summaries": ("VARCHAR[]", "Those that a cut leaves in the context."),
            "notes": ("INTEGER", "The tokens of its notes."),
        },
    ),
    "internal.stale_projects": Table(
        "Projects whose lessons changed since they were merged.", {"project": ("VARCHAR", "The project.")}
    ),
    "internal.version": Table(
        "What made this file.",
        {
            "version": ("VARCHAR", "Of the folds and settings."),
            "writes": ("BIGINT", "How often it caught up."),
        },
    ),
}


def create_statements() -> list[str]:
    def quoted(text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    statements = ["create schema internal"]
    for name, table in (INTERNAL | TABLES).items():
        columns = ", ".join(f'"{column}" {kind}' for column, (kind, _) in table.columns.items())
        what, body = ("view", f"as {VIEWS[name]}") if name in VIEWS else ("table", f"({columns})")
        statements += [f"create {what} {name} {body}", f"comment on {what} {name} is {quoted(table.comment)}"]
        for column, (_, comment) in table.columns.items():
            statements.append(f'comment on column {name}."{column}" is {quoted(comment)}')
    return statements
