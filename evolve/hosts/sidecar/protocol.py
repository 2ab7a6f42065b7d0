"""What a plugin and `evolve serve` say to each other: JSON-RPC 2.0 over stdio, one message a line.

Requests about one session are answered in the order in which they were sent.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from evolve.formats.openai import Chat

HostName = Literal["dsh", "openclaw"]
Tokens = Annotated[int, Meta(ge=0)]

ITS_OWN = "host"
"""As the name of a model in the settings: whichever the session uses."""


class Initialize(Struct):
    """The first request."""

    host: HostName
    config: dict[str, Any] = {}
    """The plugin's entry in the host's configuration, as it stands there."""


class Initialized(Struct):
    version: str


class About(Struct):
    """A request about one session, whose header `record` has sent."""

    session: str
    """The host's id for it."""


class RecordTranscript(About):
    """More of the host's transcript. From position 0 it starts over, and stores only what the log lacks."""

    position: Annotated[int, Meta(ge=0)]
    """How many records were sent before these."""
    records: list[dict[str, Any]]
    """As the host stores them. The first of a transcript is its header."""
    key: str | None = None
    """The host's name for the conversation."""
    spawned_by: str | None = None
    """The id of the session that started this subagent."""
    previous: str | None = None
    """The id of the session that rolled over into this one."""


class RecordedEvents(Struct):
    events: int
    """How many were new."""


class Observe(About):
    """Save what the host's transcript will lack of a result. Send it before that result's record."""

    call_id: str
    text: str | None = None
    """The whole result, if the host cuts it."""
    exit_code: int | None = None


class Screen(About):
    """A result that the model is about to see, where the running turn can be changed in no other way."""

    call_id: str
    tool: str
    arguments: Any
    text: str
    is_error: bool | None = None
    exit_code: int | None = None


class Screened(Struct):
    text: str | None = None
    """What to show in its place: it is shorter, or ends in a reset. The original is saved."""


class Assemble(About):
    """What the model is to be sent now."""

    budget: Tokens | None = None
    """The most that the host has room for. evolve's own budget holds if it is smaller."""
    prompt: str | None = None
    """The human's message, if the host records it later and puts it behind these items itself."""
    overhead: Tokens = 0
    """What the host sends besides these items, such as its prompt and tools. It counts against the budget."""


class ContextItem(Struct, omit_defaults=True):
    """With `entry` alone: the host's message as it is. With both: that message with this content."""

    entry: str | None = None
    """The host's id for the message."""
    message: Chat | None = None
    """An OpenAI chat message."""
    at: int | None = None
    """Its time, in milliseconds since the epoch. It stays the same from one request to the next."""


class Assembled(Struct):
    items: list[ContextItem] | None
    """Null for a session that evolve leaves alone."""
    tokens: int = 0
    maintain: bool = False
    """Summaries wait for a model: send `maintain`, off the turn's path."""


class Maintain(About):
    """Ask a model for the narratives that are due. The engine may send `chat` until it answers."""


class Maintained(Struct):
    narrated: int


class Compact(About):
    """Make the context smaller now: the user asked, or the provider refused a request as too long."""

    budget: Tokens | None = None


class Compacted(Struct):
    compacted: bool
    tokens_before: int
    tokens_after: int
    summary: str | None
    """Stands for all but the latest messages. Null for a session that evolve leaves alone."""


class CallTool(About):
    """Run a recall tool. The engine may send `chat` until it answers."""

    name: str
    arguments: Any = field(default_factory=dict)


class RunCommand(About):
    """Run a slash command. The engine may send `chat`, `prune` and `progress` until it answers."""

    line: str
    """What follows the command's name."""
    model: str | None = None
    """The name of the session's model, for a benchmark's report."""


class Said(Struct):
    text: str


class Control(About):
    """For programs. The answer holds no transcript text and no path."""

    operation: str


class Controlled(Struct, omit_defaults=True, rename="camel"):
    operation: str
    ok: bool
    active: bool | None = None
    message_count: int | None = None
    warnings: list[str] | None = None
    reason_code: Literal["unsupported_operation", "conversation_unavailable"] | None = None


class Explore(About):
    """For the session's panel: what the model sees now, or one of this session's summaries or messages."""

    id: str | None = None
    page: Annotated[int, Meta(ge=0)] = 0


class PanelPart(Struct):
    kind: str
    id: str | None
    """What to explore for the whole of it. Without one, `text` is all there is."""
    tokens: int
    text: str
    reduced: bool = False


class PanelText(Struct):
    label: str
    text: str


class Explored(Struct):
    title: str
    note: str = ""
    by_kind: dict[str, int] = {}
    """The tokens of the whole context."""
    passages: list[PanelText] = []
    parts: list[PanelPart] = []
    more: bool = False
    """The next page goes on with the passages or the parts."""


class RunBench(About):
    """Run a built-in scenario. The engine may send `chat`, `prune` and `progress` until it answers."""

    scenario: str
    reducer: str
    model: str | None = None
    """The name of the session's model, for the report."""
    against: str | None = None
    """The reducer of the arm to compare with. Null for no compression."""
    limits: dict[str, Any] = {}
    """In place of the settings under `bench`."""


class Benched(Struct):
    run: str | None
    """The id of the saved report."""
    failure: str | None = None


class Runs(About):
    """For the benchmark's tab: what can be run, and the store's live runs."""

    run: str | None = None
    """The one to show. Null for the newest."""


class ListedRun(Struct):
    id: str
    title: str
    verdict: str


class ShownTrial(Struct):
    similarity: float | None
    """Of the two answers, from 0 to 1. Null unless both arms gave one."""
    diff: list[str] | None
    """From the off arm's answer to the on arm's, with every line. Null if the run kept no text."""
    ledger: list[list[str]]
    """A row of headings, and one for each compression."""


class ShownRun(ListedRun):
    warnings: list[str]
    measures: list[tuple[str, str, str]]
    """Each one's name, and its figure in the off and the on arm."""
    chart: str
    """SVG."""
    arms: tuple[str, str]
    """What to call those two."""
    trials: list[ShownTrial]
    files: dict[str, str]
    """To download, by name."""


class Listed(Struct):
    scenarios: list[str]
    reducers: list[str]
    runs: list[ListedRun]
    """Newest first."""
    shown: ShownRun | None
    limits: dict[str, int]
    """The settings under `bench`."""


class Close(About):
    """The session's task is over, and the engine lets go of it. The end of input closes them all."""


class Done(Struct):
    pass


class AskChat(Struct):
    """From the engine: one completion by the host's model, at temperature 0."""

    request: int | str
    """The id of the plugin's request that needs it, and is not answered yet."""
    messages: list[Chat]
    max_tokens: int
    tools: list[dict[str, Any]] = []
    """As OpenAI's `tools`."""
    model: str | None = None
    """Null for the host's own choice."""


class Chatted(Struct):
    message: Chat
    usage: dict[str, Any] | None = None
    """As OpenAI or Anthropic reports it."""
    cut_short: bool = False
    """The model reached its output limit."""


class AskPrune(Struct):
    """From the engine: what the host's own pruner makes of a result."""

    request: int | str
    text: str


class Pruned(Struct):
    text: str | None = None
    """Null if it stays as it is."""


class AskProgress(Struct):
    """From the engine: what a benchmark is about to do, unless the user has had enough."""

    request: int | str
    step: str
    share: float | None = None
    """How much of the run is done, from 0 to 1."""


class Progressed(Struct):
    cancelled: bool = False


class Notice(Struct):
    """From the engine, and not answered: something to tell the user."""

    text: str


METHODS: dict[str, tuple[type[Struct], type[Struct]]] = {
    "initialize": (Initialize, Initialized),
    "record": (RecordTranscript, RecordedEvents),
    "observe": (Observe, Done),
    "screen": (Screen, Screened),
    "assemble": (Assemble, Assembled),
    "maintain": (Maintain, Maintained),
    "compact": (Compact, Compacted),
    "call": (CallTool, Said),
    "command": (RunCommand, Said),
    "control": (Control, Controlled),
    "explore": (Explore, Explored),
    "bench": (RunBench, Benched),
    "runs": (Runs, Listed),
    "close": (Close, Done),
}
"""Each method of the engine, with its parameters and its result."""

PLUGIN_METHODS: dict[str, tuple[type[Struct], type[Struct]]] = {
    "chat": (AskChat, Chatted),
    "prune": (AskPrune, Pruned),
    "progress": (AskProgress, Progressed),
    "notice": (Notice, Done),
}
