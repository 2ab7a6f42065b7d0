"""Each table as the type of its rows, with the comments that DuckDB clients show.

A column is `Annotated[type, comment]`, followed by its SQL type where that is not the plain one.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, get_args

from msgspec import Struct, structs

LONG_TEXT = "VARCHAR USING COMPRESSION zstd"
TIME = "TIMESTAMPTZ"
"""A row has it in milliseconds since the epoch."""
_PLAIN: dict[Any, str] = {str: "VARCHAR", int: "INTEGER", float: "DOUBLE", bool: "BOOLEAN", bytes: "BLOB"}
_SessionId = Annotated[str, "The session."]
_Latest = Annotated[int, "The session's latest message at the time."]


class TableRow(Struct, gc=False, tag_field="table"):
    """Its tag names its table, and its docstring describes that."""


class SessionRow(TableRow, tag="sessions"):
    """One transcript of one agent."""

    session_id: Annotated[str, "The id given to the Python API, or `host:id` for an import."]
    host: Annotated[str, "The program that ran the agent."]
    project: Annotated[str | None, "The name given, else the git repository, else the working folder."]
    parent_id: Annotated[str | None, "The session that this one came from."]
    relation: Annotated[str | None, "How it came from it: `subagent`, `fork` or `rollover`."]
    key: Annotated[str | None, "The host's name for the conversation, shared across rollovers."]
    agent: Annotated[str | None, "Which of the host's agents owns it."]
    cwd: Annotated[str | None, "The working folder."]
    source: Annotated[str | None, "The file that it was first read from."]
    title: Annotated[str | None, "What the host calls it, else the start of its first request."]
    started_at: Annotated[int | None, "When it began.", TIME]
    ended_at: Annotated[int | None, "The time of its latest message.", TIME]
    message_count: Annotated[int, "Its rows in `messages`."]
    token_count: Annotated[int, "The sum of their tokens.", "BIGINT"]


class MessageRow(TableRow, tag="messages"):
    """Every message, whole. The parts of one response are one row."""

    message_id: Annotated[str, "Unique in the store; `evolve expand` opens it."]
    session_id: _SessionId
    seq: Annotated[int, "Its place in the session, from 0."]
    turn: Annotated[int, "How many human messages there have been, this one included."]
    task: Annotated[int, "From 0; rises after `/new`, `/reset`, closing, or 30 idle minutes."]
    conversation: Annotated[int, "From 0; rises with each `/reset`."]
    role: Annotated[str, "`system`, `user`, `assistant` or `tool`."]
    origin: Annotated[str, "Who wrote it: `human`, `model`, `tool`, `harness` or `evolve`."]
    text: Annotated[str, "The original text.", LONG_TEXT]
    calls: Annotated[
        str | None, "Its calls as plain text, for searching. `tool_calls` has them exactly.", LONG_TEXT
    ]
    thinking: Annotated[str | None, "The model's reasoning, if it is readable.", LONG_TEXT]
    tokens: Annotated[int, "By evolve's ruler, with its calls and reasoning."]
    created_at: Annotated[int | None, "When it was written, if the host says.", TIME]
    abandoned: Annotated[bool, "On a branch that the user rewound."]
    aside: Annotated[bool, "Never part of a context: a host's own summary, an echo, a nested call."]
    event_ids: Annotated[Sequence[str], "Its rows in `events`, which hold images and signatures too."]
    sender: Annotated[str | None, "Who typed it, on a host that talks to several people: a name, else an id."]


class ToolCallRow(TableRow, tag="tool_calls"):
    """One row a call, joined to its result."""

    session_id: _SessionId
    seq: Annotated[int, "The message that makes the call."]
    position: Annotated[int, "Its place among that message's calls."]
    call_id: Annotated[str, "The host's id for it. These repeat."]
    tool: Annotated[str, "The tool's name."]
    arguments: Annotated[str, "As the model wrote them: JSON for most tools.", LONG_TEXT]
    kind: Annotated[str, "`shell`, `read`, `edit`, `search`, `recall` or `other`, on any host."]
    command: Annotated[str | None, "A shell's command line or a search's pattern.", LONG_TEXT]
    path: Annotated[str | None, "The first file that it names."]
    result_seq: Annotated[int | None, "The message that holds its result; null if none came."] = None
    is_error: Annotated[bool, "It failed, by the host's flag, the exit code or an error in its text."] = False
    exit_code: Annotated[int | None, "A command's exit status, where the host gives it.", "BIGINT"] = None
    rejected: Annotated[bool, "The user turned it down or stopped it, which is no error."] = False


class UsageRow(TableRow, tag="usage"):
    """What providers reported, one row a response."""

    session_id: _SessionId
    seq: Annotated[int, "The response."]
    model: Annotated[str | None, "The model that gave it."]
    input_tokens: Annotated[int, "The whole prompt, cached or not.", "BIGINT"]
    output_tokens: Annotated[int, "The response.", "BIGINT"]
    cache_read_tokens: Annotated[int, "The part of the prompt that was read from the cache.", "BIGINT"]
    cache_write_tokens: Annotated[int, "The part that was written to it.", "BIGINT"]
    cache_write_1h_tokens: Annotated[int, "The part of that which is kept for an hour.", "BIGINT"]
    speed: Annotated[str | None, "Such as `fast`; null for the standard one."]
    in_loop: Annotated[bool, "The stuck detector took its text or a call of it for part of a loop."] = False


class SummaryRow(TableRow, tag="summaries"):
    """The nodes of each session's summary DAG, in their latest wording."""

    summary_id: Annotated[str, "Unique in the store; `evolve expand` opens it."]
    session_id: _SessionId
    seq: _Latest
    depth: Annotated[int, "0 over messages, else more than any summary under it."]
    text: Annotated[str, "The summary.", LONG_TEXT]
    tokens: Annotated[int, "By evolve's ruler."]
    model: Annotated[str | None, "The model that wrote its narrative, if one did."]
    fallback: Annotated[bool, "A model was configured, and it was made without."]
    created_at: Annotated[int | None, "When it was made.", TIME]


class SummarySourceRow(TableRow, tag="summary_sources"):
    """The edges of the DAG."""

    summary_id: Annotated[str, "The summary."]
    source_id: Annotated[str, "A message or summary that it was made from."]
    position: Annotated[int, "The source's place among them, from 0."]
    session_id: _SessionId


class ReductionRow(TableRow, tag="reductions"):
    """The shorter forms in which the model saw large messages."""

    message_id: Annotated[str, "The message."]
    session_id: _SessionId
    seq: _Latest
    reducer: Annotated[str, "The rule that shortened it."]
    text: Annotated[str, "What the model saw.", LONG_TEXT]
    tokens: Annotated[int, "By evolve's ruler."]


class InjectionRow(TableRow, tag="injections"):
    """Text that evolve added to a context."""

    session_id: _SessionId
    seq: _Latest
    task: Annotated[int, "The task that it was added to."]
    type: Annotated[str, "`reset`, `experiences` or `skills`."]
    text: Annotated[str, "What the model saw.", LONG_TEXT]
    sources: Annotated[Sequence[str], "The messages, experiences or skills that it drew on."]


class CorrectionRow(TableRow, tag="corrections"):
    """Human messages that correct the agent."""

    session_id: _SessionId
    seq: Annotated[int, "The message."]
    text: Annotated[str, "Its text.", LONG_TEXT]
    explicit: Annotated[bool, "The user or host said so; else it was detected."]
    cue: Annotated[str, "What gave it away."]


class StuckSignalRow(TableRow, tag="stuck_signals"):
    """One row each time the stuck detector fires."""

    session_id: _SessionId
    seq: Annotated[int, "The message at which it fired."]
    kind: Annotated[str, "The kind of loop."]
    evidence: Annotated[str, "What was repeated, and how often."]


class ExperienceRow(TableRow, tag="experiences"):
    """Lessons, merged across the sessions of a project."""

    experience_id: Annotated[str, "Unique in the store."]
    kind: Annotated[
        str, "`correction` (whatever a person taught), `successful-procedure` or `failure-pattern`."
    ]
    project: Annotated[str | None, "Where it was learned, and is offered; `*` for every project."]
    text: Annotated[str, "The lesson, with secrets masked."]
    confidence: Annotated[float, "From 0 to 1."]
    status: Annotated[str, "`active` (offered), `candidate`, `deprecated` or `retracted`."]
    agent: Annotated[str | None, "The agent that learned it, and is offered it; `*` for all."]
    party: Annotated[str | None, "The person or group whose chats it keeps to; null for the owner's."]


class EvidenceRow(TableRow, tag="experience_evidence"):
    """The messages that each experience was drawn from."""

    experience_id: Annotated[str, "The experience."]
    session_id: _SessionId
    seq: Annotated[int, "The message."]


class MutationRow(TableRow, tag="mutations"):
    """Lasting changes of behaviour, each of which needs the user's approval."""

    mutation_id: Annotated[str, "Unique in the store."]
    type: Annotated[str, "`skill`, `setting` or `capsule`."]
    name: Annotated[str, "The skill's name, the setting's key or the capsule's id."]
    project: Annotated[str | None, "Where a skill or a capsule applies."]
    status: Annotated[str, "`proposed`, `active`, `superseded`, `rejected` or `rolled_back`."]
    text: Annotated[str, "A SKILL.md, the setting's value or the capsule's JSON."]
    reason: Annotated[str, "Why it was proposed."]
    proposed_at: Annotated[int | None, "When it was.", TIME]
    decided_at: Annotated[int | None, "When the user last approved, rejected or rolled it back.", TIME]


class RoutingRow(TableRow, tag="routings"):
    """The active skills that matched each task. `injections` has those that were shown."""

    session_id: _SessionId
    seq: Annotated[int, "The request that it first matched."]
    task: Annotated[int, "The task."]
    mutation_id: Annotated[str, "The skill."]


class EventRow(TableRow, tag="events"):
    """The raw log. `log_offset` gives the order of arrival."""

    session_id: _SessionId
    log_offset: Annotated[int, "Its place in the session's log, from 0."]
    kind: Annotated[str, "The kind of event."]
    event_id: Annotated[str, "Unique in its session."]
    created_at: Annotated[int | None, "When it happened, if known.", TIME]
    data: Annotated[bytes, "The event; only its kind, id and time if in a blob.", "JSON"]
    blob: Annotated[str | None, "The SHA-256 of the blob that holds it."]


class StoredEventRow(EventRow, tag="internal.events"):
    """The raw log, without the text that `messages` has."""

    data: Annotated[bytes, "The event, with U+0001 in place of that text.", LONG_TEXT]
    text_seq: Annotated[int | None, "The message that has it; null if the event is whole."]


class CheckpointRow(TableRow, tag="internal.checkpoints"):
    """How far each session's rows are derived."""

    session_id: _SessionId
    stamp: Annotated[str, "The state of the session's files when they were read."]
    sealed_stamp: Annotated[str, "What that becomes if they are only sealed."]
    line: Annotated[int, "Where the last event began in the hot file.", "BIGINT"]
    state: Annotated[bytes | None, "The fold at the start of the latest turn."]


class LessonRow(TableRow, tag="internal.lessons"):
    """Each session's observations, before they are merged."""

    session_id: _SessionId
    seq: _Latest
    project: Annotated[str | None, "The session's."]
    lesson: Annotated[bytes, "Packed."]


class ChatRow(TableRow, tag="internal.chats"):
    """What each session says of its audience, if anything."""

    session_id: _SessionId
    project: Annotated[str | None, "The session's."]
    chat: Annotated[bytes, "Packed."]


class MilestoneRow(TableRow, tag="internal.milestones"):
    """The cuts and boundaries that are not on an abandoned branch."""

    session_id: _SessionId
    seq: _Latest
    event_id: Annotated[str, "Its row in `events`."]
    kind: Annotated[str, "`cut`, or a boundary's reason."]
    summaries: Annotated[Sequence[str], "Those that a cut leaves in the context."]
    notes: Annotated[int, "The tokens of its notes."]


class StaleProjectRow(TableRow, tag="internal.stale_projects"):
    """Projects whose lessons changed since they were merged."""

    project: Annotated[str | None, "The project."]


class VersionRow(TableRow, tag="internal.version"):
    """What made this file."""

    version: Annotated[str, "Of the folds and settings."]
    writes: Annotated[int, "How often it caught up.", "BIGINT"]


class Table(Struct, frozen=True):
    comment: str
    columns: dict[str, tuple[str, str]]
    """Each column's SQL type and comment."""


def table_of(row: type[TableRow]) -> str:
    return str(row.__struct_config__.tag)


def _columns(row: type[TableRow]) -> Iterator[tuple[str, tuple[str, str]]]:
    for field in structs.fields(row):
        kind, comment, *sql = get_args(field.type)
        plain = "VARCHAR[]" if kind == Sequence[str] else _PLAIN[(*get_args(kind), kind)[0]]
        yield field.name, (sql[0] if sql else plain, comment)


_ROWS: list[type[TableRow]] = [*TableRow.__subclasses__(), StoredEventRow]
ALL_TABLES = {table_of(row): Table(row.__doc__ or "", dict(_columns(row))) for row in _ROWS}
TABLES = {name: table for name, table in ALL_TABLES.items() if not name.startswith("internal.")}
"""Those that users may rely on. docs/reference.md lists them."""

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
PER_SESSION = {
    name: table.columns
    for name, table in ALL_TABLES.items()
    if "session_id" in table.columns and name not in (*VIEWS, "experience_evidence")
}
"""The columns of the tables whose every row follows from one session."""


_PROJECTS = (
    "create view internal.projects as"
    " select project from main.sessions union select project from main.mutations"
    " union select project from main.experiences",
    "comment on view internal.projects is 'The projects that `--project` can name.'",
    "comment on column internal.projects.project is 'Its name.'",
    # As `projects_named` has it.
    "create macro internal.fit(name, part) as contains(name, part)::int + 2 * (name = part)::int"
    " + ends_with(replace(name, '\\', '/'), '/' || replace(part, '\\', '/'))::int",
    "create macro is_project(name, part) as contains(name, part) and internal.fit(name, part)"
    " >= (select coalesce(max(internal.fit(known.project, part)), 0) from internal.projects known)",
)


def create_statements() -> list[str]:
    def quoted(text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    statements = ["create schema internal"]
    for name, table in sorted(ALL_TABLES.items(), key=lambda item: item[0] in VIEWS):
        columns = ", ".join(f'"{column}" {kind}' for column, (kind, _) in table.columns.items())
        what, body = ("view", f"as {VIEWS[name]}") if name in VIEWS else ("table", f"({columns})")
        statements += [f"create {what} {name} {body}", f"comment on {what} {name} is {quoted(table.comment)}"]
        for column, (_, comment) in table.columns.items():
            statements.append(f'comment on column {name}."{column}" is {quoted(comment)}')
    return [*statements, *_PROJECTS]
