"""What a run found. Reports outlive releases: add fields with defaults, never change one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self

from msgspec import Struct

from evolve.settings import Bench, Prices

NeedKind = Literal["literals", "lines", "user_words", "dialogue", "plan"]
KINDS: tuple[NeedKind, ...] = ("literals", "lines", "user_words", "dialogue", "plan")


class Share(Struct, frozen=True):
    """`count` out of `of`."""

    count: int
    of: int

    @property
    def rate(self) -> float | None:
        return self.count / self.of if self.of else None

    def __str__(self) -> str:
        return f"{self.count:,} of {self.of:,}"

    @classmethod
    def total(cls, shares: Sequence[Self]) -> Self:
        return cls(sum(share.count for share in shares), sum(share.of for share in shares))


class Ratio(Struct, frozen=True):
    """An arm's figure over the off arm's. In a replay, `low` and `high` are a 95% interval over sessions."""

    value: float
    low: float | None = None
    high: float | None = None


class Arm(Struct, frozen=True):
    """One policy over the recordings. `recovered` is of the hidden items that were searched for."""

    input_tokens: int
    cached_cost: float
    tokens_ratio: Ratio
    cost_ratio: Ratio
    peak_context: int
    over_budget: int
    compactions: int
    reductions: int
    hidden: dict[NeedKind, Share]
    recovered: Share | None = None
    rereads: int = 0
    """Results that fetched again what was hidden. Their requests count twice in tokens and cost."""
    input_dollars: float | None = None
    """An estimate of what the input of the requests in the `Bill` would have cost."""

    def __post_init__(self) -> None:
        for kind in KINDS:  # an earlier release had fewer
            self.hidden.setdefault(kind, Share(0, 0))


class Bill(Struct, frozen=True):
    """What the requests whose usage and price are known cost as they were recorded, at list prices."""

    requests: int
    input_dollars: float
    output_dollars: float

    @classmethod
    def total(cls, bills: Sequence[Self]) -> Self:
        return cls(
            sum(bill.requests for bill in bills),
            round(sum(bill.input_dollars for bill in bills), 6),
            round(sum(bill.output_dollars for bill in bills), 6),
        )


class Recorded(Struct, frozen=True, omit_defaults=True):
    """What the agent did, which no policy changes. `tool_success` is of the calls that have a result."""

    requests: int
    turns: int
    tool_success: Share
    bill: Bill | None = None


class SessionResult(Struct, frozen=True):
    session_id: str
    recorded: Recorded
    arms: dict[str, Arm]


class Miss(Struct, frozen=True):
    """Something that `times` requests needed and lacked, first at `request`.

    `message_id` last held it, and `hidden_by` is a summary's id, `reduction:` with the reducer's name,
    or `boundary` for a /new or /reset. `text` is given only on request.
    """

    session_id: str
    kind: NeedKind
    request: int
    times: int
    message_id: str
    hidden_by: str
    recovered: bool | None
    text: str | None = None


class BudgetResult(Struct, frozen=True):
    budget: int
    arms: dict[str, Arm]
    sessions: list[SessionResult] = []
    misses: list[Miss] = []
    """Those two are empty for a report's first budget, since the report itself has them."""


class _ReportBase(Struct, frozen=True, kw_only=True, tag_field="kind"):
    version: Literal[1] = 1
    id: str
    created_at: datetime
    seconds: float
    verdict: str
    warnings: list[str]
    reducer: str
    fingerprint: str
    budget: int
    prices: Prices


class ReplayReport(_ReportBase, frozen=True, kw_only=True, tag="replay"):
    """Recordings replayed. `arms`, `sessions` and `misses` are for `budget`, the first of `budgets`."""

    recorded: Recorded
    arms: dict[str, Arm]
    budgets: list[BudgetResult]
    recommended_budget: int | None
    sessions: list[SessionResult]
    misses: list[Miss]
    cache_minutes: float = 0


ArmStatus = Literal["completed", "budget-stopped", "failed"]


class Limits(Struct, frozen=True):
    """For each arm. No request is sent that would pass `input_tokens`. A turn is one model call."""

    input_tokens: int = Bench().max_input_tokens
    turns: int = Bench().max_turns
    tool_calls: int = Bench().max_tool_calls
    seconds: float = Bench().max_seconds

    @classmethod
    def of(cls, bench: Bench) -> Self:
        return cls(bench.max_input_tokens, bench.max_turns, bench.max_tool_calls, bench.max_seconds)


class ProviderUsage(Struct, frozen=True):
    """The provider's own count, for reference. It includes the tools' schemas."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int


class Compression(Struct, frozen=True):
    """A shortened message or a cut, with the tokens of the context on either side of it.

    `request` is the first of the arm's own that it changed, from 1. `by` is a reducer, or `summaries`.
    """

    request: int
    what: str
    by: str
    tokens_before: int
    tokens_after: int


class LiveArm(Struct, frozen=True):
    """`reason` says why it did not complete. `missing_facts` are labels, and `answer` comes on request."""

    status: ArmStatus
    reason: str | None
    input_tokens: int
    cached_cost: float
    output_tokens: int
    turns: int
    tool_success: Share
    facts: Share
    missing_facts: list[str]
    peak_context: int
    compactions: int
    reductions: int
    usage: ProviderUsage | None
    answer: str | None = None
    ledger: list[Compression] = []


class Trial(Struct, frozen=True):
    """Both arms, once, in `order`. `lines_only_in` counts each answer's lines that the other lacks."""

    order: list[str]
    arms: dict[str, LiveArm]
    similarity: float
    lines_only_in: dict[str, int]
    diff: list[str] | None = None


class LiveReport(_ReportBase, frozen=True, kw_only=True, tag="live"):
    """A model's runs. `arms` add up the trials; the ratios' `low` and `high` are the trials' extremes.

    With `against`, the off arm has that reducer and the on arm's budget.
    """

    scenario: str
    seed: int
    model: str
    limits: Limits
    complete: bool
    arms: dict[str, LiveArm]
    tokens_ratio: Ratio | None
    cost_ratio: Ratio | None
    trials: list[Trial]
    against: str | None = None


Report = ReplayReport | LiveReport
