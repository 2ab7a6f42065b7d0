"""The facts that the log holds. Stored logs outlive releases: add fields with defaults, never change one."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Role = Literal["system", "user", "assistant", "tool"]
Origin = Literal["human", "model", "tool", "harness", "evolve"]
InjectionType = Literal["reset", "experiences", "skills"]
Dialect = Literal["openai", "anthropic", "responses"]
Framework = Literal["pydantic-ai", "langchain"]
"""Those whose messages have a form of their own."""
Extra = dict[str, Any] | None
"""How a protocol's object differed from evolve's plain form of it, mostly by a provider's own keys."""

START = "session"
"""The id of a session's first event. A message that comes `after` it rewinds to the beginning."""

DECISIONS = "evolve:decisions"
"""The store-level stream that holds the user's decisions."""

ERASED = "[Erased: this drew on a session that was forgotten.]"
"""Stands where a quotation was."""


class _BlockBase(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="type"):
    pass


class Text(_BlockBase, frozen=True, tag="text"):
    text: str
    extra: Extra = None


class Thinking(_BlockBase, frozen=True, tag="thinking"):
    """A model's reasoning. `signature` is the provider's opaque proof or encrypted form of it."""

    text: str = ""
    signature: str = ""
    extra: Extra = None


class Image(_BlockBase, frozen=True, tag="image"):
    """`url` is an address or a `data:` URL that holds the image itself."""

    url: str
    detail: str = ""
    extra: Extra = None


class ToolCall(_BlockBase, frozen=True, tag="tool_call"):
    """`arguments` is the text that the model wrote: JSON for most tools, raw text for some."""

    call_id: str
    tool: str
    arguments: str
    extra: Extra = None


class Opaque(_BlockBase, frozen=True, tag="opaque"):
    """A block that evolve does not interpret, kept as the host wrote it."""

    data: Any
    extra: Extra = None


Block = Text | Thinking | Image | ToolCall | Opaque


class _EventBase(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False, tag_field="kind"):
    id: str
    """Unique in its stream: the host's entry id, `#n` for a position in a file, `@n` for a log offset."""
    at: Int64 | None = None
    """Milliseconds since the epoch, when known."""
    behind: str | None = None
    """The message or boundary that it stood behind elsewhere, if an import or a merge brought it in late."""


class SessionStarted(_EventBase, frozen=True, kw_only=True, tag="session"):
    """Where a session comes from. Its id is `START`."""

    host: str
    program: str | None = None
    """What wrote it, if that only shares the host's format, as pi does OpenClaw's."""
    project: str | None = None
    cwd: str | None = None
    source: str | None = None
    """The file that it was first read from."""
    key: str | None = None
    """The host's name for the conversation, shared by the sessions that it rolls over into."""
    agent: str | None = None
    """Which of the host's configured agents owns it."""
    platform: str | None = None
    parent_id: str | None = None
    relation: Literal["subagent", "fork", "rollover"] | None = None
    inherited: int = 0
    """How many opening messages of the transcript are stored with a relative and not again here."""
    claims_stated: bool = False
    """If any of those are its own, a `Claim` says so. An earlier release did not look."""
    parent_is_copy: bool = False
    """The parent is in truth a fork of this session, and only holds its opening."""


class Sender(Struct, frozen=True, omit_defaults=True):
    """Who typed a message, on a host that talks to several people."""

    id: str = ""
    name: str = ""
    owner: bool = False
    """The host knows them as the agent's owner."""
    unranked: bool = False
    """The source does not say who is the owner, so they may be."""

    @property
    def label(self) -> str:
        """One short line, since people choose their own names."""
        return " ".join((self.name or self.id).split())[:80]


class Form(Struct, frozen=True, omit_defaults=True):
    """How a caller gave a message, so that it can be handed back alike."""

    dialect: Dialect | Framework = "openai"
    listed: bool = False
    """Its content was a list of parts, and not a string."""
    joins: Literal["message", "text"] | None = None
    """It was one with the message before it, or even with that one's last text."""
    model: str | None = None
    """The one that wrote it, if known."""


class Message(_EventBase, frozen=True, kw_only=True, tag="message"):
    """A message, a tool's result, or one part of a model's response."""

    after: str | None = None
    """The id of the message or boundary that it follows, when known."""
    role: Role
    origin: Origin
    sender: Sender | None = None
    blocks: tuple[Block, ...] = ()
    response: str | None = None
    """Shared by the parts of one response."""
    call_id: str | None = None
    """The call that a result answers."""
    is_error: bool | None = None
    """The host's own flag, when it has one."""
    exit_code: Int64 | None = None
    """Only when the host reports it as a field. A code in the text is read by a fold."""
    rejected: bool = False
    """The host says in a field that the user turned the call down. Its words for that are read by a fold."""
    aside: bool = False
    """Kept and searchable, but no part of the context: a host's own summary, an echo, a nested call."""
    interjected: bool = False
    """A person's words out of the result that it follows. The model's response may go on after it."""
    extra: Extra = None
    form: Form | None = None
    """Without one, it has the plain form, and any `extra` is of an OpenAI chat message."""

    @property
    def text(self) -> str:
        if len(self.blocks) == 1 and type(only := self.blocks[0]) is Text:  # most, and folds ask often
            return only.text
        return "\n".join([block.text for block in self.blocks if isinstance(block, Text)])

    @property
    def thinking(self) -> str:
        return "\n".join([block.text for block in self.blocks if isinstance(block, Thinking) and block.text])

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


class Boundary(_EventBase, frozen=True, kw_only=True, tag="boundary"):
    """`/new`, `/reset`, the session being closed, the user interrupting or rewinding, the host compacting."""

    after: str | None = None
    reason: Literal["new", "reset", "close", "interrupt", "compaction", "rewind"]


class Usage(_EventBase, frozen=True, kw_only=True, tag="usage"):
    """What the provider reported for the latest response. A later report for it replaces this one."""

    model: str | None = None
    input_tokens: Int64 = 0
    """The whole prompt, cached or not."""
    output_tokens: Int64 = 0
    cache_read_tokens: Int64 = 0
    cache_write_tokens: Int64 = 0
    cache_write_1h_tokens: Int64 = 0
    """The part of those that is kept for an hour, which costs more."""
    speed: str | None = None
    """Set if it was not the standard one, as in Anthropic's `fast`."""
    estimate: int | None = None
    """evolve's own count of that prompt, when evolve assembled it."""
    response: str | None = None
    """Set if it is for a response that stands aside, and not for the conversation's latest."""


class Title(_EventBase, frozen=True, kw_only=True, tag="title"):
    """What the host calls the session. A later one replaces it."""

    text: str


class Amendment(_EventBase, frozen=True, kw_only=True, tag="amendment"):
    """The source of the event `target` was read again. Each field that is set replaces that event's."""

    target: str
    void: bool = False
    """It is no part of this session, and nor are the other pieces of its record."""
    after: str | None = None
    origin: Origin | None = None
    sender: Sender | None = None
    is_error: bool | None = None
    exit_code: Int64 | None = None
    rejected: bool | None = None
    program: str | None = None
    relation: Literal["subagent"] | None = None
    inherited: int | None = None
    cache_write_1h_tokens: Int64 | None = None
    speed: str | None = None


class Observation(_EventBase, frozen=True, kw_only=True, tag="observation"):
    """What only a hook sees of a call: its exit code, or its whole result before the host cut it."""

    call_id: str
    occurrence: int = 0
    """How many earlier results in the session have the same call id."""
    exit_code: Int64 | None = None
    text: str | None = None


class Correction(_EventBase, frozen=True, kw_only=True, tag="correction"):
    """The user or the host says outright that the human's latest message is a correction."""

    text: str


class Reduction(_EventBase, frozen=True, kw_only=True, tag="reduction"):
    """The shorter form in which the model sees a message."""

    message_id: str
    reducer: str
    text: str
    arguments: tuple[str, ...] = ()
    """If the message makes calls, what stands for each one's arguments."""


class Summary(_EventBase, frozen=True, kw_only=True, tag="summary"):
    """A node of the DAG. A later event with the same `summary_id` rewords it."""

    summary_id: str
    depth: int
    sources: tuple[str, ...]
    """Message ids at depth 0, else summary ids, in order."""
    text: str
    model: str | None = None
    fallback: bool = False
    """A model was configured, and this text was made without it."""


class Cut(_EventBase, frozen=True, kw_only=True, tag="cut"):
    """From here on, these summaries stand in the context for the messages under them."""

    summaries: tuple[str, ...]
    notes: str = ""
    """The state of the task and the lines in use at the time, shown after the summaries."""


class Reread(_EventBase, frozen=True, kw_only=True, tag="reread"):
    """With this result, the agent fetched again what had been hidden from it and had not changed."""

    message_id: str
    source: str
    """The message that had it."""
    hidden_by: str
    """A summary's id, or `reduction:` and the reducer's name."""


class Injection(_EventBase, frozen=True, kw_only=True, tag="injection"):
    """Text that evolve added to the context. All but a reset leave it when the task ends."""

    type: InjectionType
    text: str
    sources: tuple[str, ...] = ()
    """The ids of the messages, experiences or skills that it drew on."""
    limits: dict[str, int] | None = None
    """For a reset, the cooldown and caps that the session had."""
    occasion: Literal["brief", "request", "touch"] | None = None
    """Why experiences were shown: a task began, a request bore on them, or a call touched their subject."""


class Withdrawal(_EventBase, frozen=True, kw_only=True, tag="withdrawal"):
    """The user took back something that an injection holds. `text` is what remains of it."""

    injection_id: str
    sources: tuple[str, ...]
    text: str = ""


class Routing(_EventBase, frozen=True, kw_only=True, tag="routing"):
    """The active skills that matched the human's latest message, whether or not they were shown."""

    skills: tuple[str, ...]
    """The ids of their mutations."""


class Evidence(Struct, frozen=True):
    """An event in some session."""

    session_id: str
    event_id: str


class Retraction(_EventBase, frozen=True, kw_only=True, tag="retraction"):
    """The user withdrew a lesson. It names the evidence, so a reworded lesson stays withdrawn."""

    experience_id: str
    evidence: tuple[Evidence, ...]
    reason: str = ""


class Teaching(_EventBase, frozen=True, kw_only=True, tag="teaching"):
    """A lesson stated outright: by the user, by an agent, or by a model that reflected on a task."""

    text: str
    by: Literal["user", "agent", "model"]
    project: str | None = None
    """`*` for every project."""
    agent: str | None = None
    """`*` for every agent."""
    party: str | None = None
    quotation: str = ""
    """A person's words that were found in the log, and bear it out."""
    evidence: tuple[Evidence, ...] = ()
    """The messages that it rests on, and the start of the session in which it was stated."""


class Reflection(_EventBase, frozen=True, kw_only=True, tag="reflection"):
    """A model has read these messages of a person's. What it drew from them are `Teaching`s."""

    model: str
    prompt: int
    """The version of its instructions."""
    read: tuple[str, ...]
    """The ids of their events."""


class Proposal(_EventBase, frozen=True, kw_only=True, tag="proposal"):
    """A lasting change of behaviour that waits for the user. Its `id` is the mutation's."""

    type: Literal["skill", "setting", "capsule"]
    name: str
    """Of those with one type, project and name, one is active at a time."""
    text: str
    """A SKILL.md, a setting's value, or a capsule's JSON."""
    project: str | None = None
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    experiences: tuple[str, ...] = ()
    """The ids of those that a skill was drafted from."""


class Verdict(_EventBase, frozen=True, kw_only=True, tag="verdict"):
    """The user's answer to a proposal. An approval embeds the text approved."""

    mutation_id: str
    verdict: Literal["approved", "rejected", "rolled_back"]
    text: str = ""
    previous: str | None = None
    """What an approval replaced, so that it can be rolled back."""
    was_default: bool = False
    """The setting that it replaced was not in the config."""


class SkillFile(_EventBase, frozen=True, kw_only=True, tag="skill_file"):
    """evolve wrote a version of a skill there, and keeps the file in step for as long as nobody edits it."""

    mutation_id: str
    path: str
    digest: str
    """Of what it wrote."""


class Claim(_EventBase, frozen=True, kw_only=True, tag="claim"):
    """Here the session said what is stored with one of its forks, which was imported first."""

    holder: str
    events: tuple[str, ...]
    """The ids of the messages and boundaries there."""
    follows: str | None = None
    """This session's message or boundary in front of them, if they do not open it."""


class Loss(_EventBase, frozen=True, kw_only=True, tag="loss"):
    """A repair found that something is gone: the event that stood here, or else these `sources`."""

    sources: tuple[str, ...] = ()
    """The ids of messages or summaries that a summary was made from."""


class ForeignVerdict(_EventBase, frozen=True, kw_only=True, tag="foreign_verdict"):
    """An answer that was given in another store. It has no force in this one."""

    mutation_id: str
    verdict: Literal["approved", "rejected", "rolled_back"]


class Erasure(_EventBase, frozen=True, kw_only=True, tag="erasure"):
    """Earlier events have lost their quotations, so whoever has read them must read them again."""


class Unknown(_EventBase, frozen=True, kw_only=True, tag="unknown"):
    """Stands in memory for an event of a kind from a later release. Its bytes stay in the log."""


Event = (
    SessionStarted
    | Message
    | Boundary
    | Usage
    | Title
    | Amendment
    | Observation
    | Correction
    | Reduction
    | Summary
    | Cut
    | Reread
    | Injection
    | Withdrawal
    | Routing
    | Retraction
    | Teaching
    | Reflection
    | Proposal
    | Verdict
    | SkillFile
    | Claim
    | Loss
    | ForeignVerdict
    | Erasure
    | Unknown
)
