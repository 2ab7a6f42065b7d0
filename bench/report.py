"""What a run found. Reports outlive releases: add fields with defaults, never change one."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from evolve.settings import Prices

Kind = Literal["literals", "lines", "user_words"]
KINDS: tuple[Kind, ...] = ("literals", "lines", "user_words")


class Share(Struct, frozen=True):
    """`count` out of `of`."""

    count: int
    of: int

    @property
    def rate(self) -> float | None:
        return self.count / self.of if self.of else None


class Ratio(Struct, frozen=True):
    """An arm's figure over the off arm's. `low` and `high` bound 95% of resamplings of the sessions."""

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
    hidden: dict[Kind, Share]
    recovered: Share | None = None


class Recorded(Struct, frozen=True):
    """What the agent did, which no policy changes. `tool_success` is of the calls that have a result."""

    requests: int
    turns: int
    tool_success: Share


class SessionResult(Struct, frozen=True):
    session_id: str
    recorded: Recorded
    arms: dict[str, Arm]


class BudgetResult(Struct, frozen=True):
    budget: int
    arms: dict[str, Arm]


class Miss(Struct, frozen=True):
    """Something that `times` requests needed and lacked, first at `request`.

    `message_id` last held it, and `hidden_by` is a summary's id, `reduction:` with the reducer's name,
    or `boundary` for a /new or /reset. `text` is given only on request.
    """

    session_id: str
    kind: Kind
    request: int
    times: int
    message_id: str
    hidden_by: str
    recovered: bool | None
    text: str | None = None


class _Report(Struct, frozen=True, kw_only=True, tag_field="kind"):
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


class ReplayReport(_Report, frozen=True, kw_only=True, tag="replay"):
    """Recordings replayed. `arms`, `sessions` and `misses` are for `budget`, the first of `budgets`."""

    recorded: Recorded
    arms: dict[str, Arm]
    budgets: list[BudgetResult]
    recommended_budget: int | None
    sessions: list[SessionResult]
    misses: list[Miss]


Report = ReplayReport
