"""Every setting, stated once with its default, range and meaning."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MIN_BUDGET = 200


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Endpoint(_Section, frozen=True):
    url: Annotated[str, Meta(description="Base URL of the model API. Empty: no model is ever called.")] = ""
    api: Annotated[Literal["openai", "anthropic"], Meta(description="The protocol it speaks.")] = "openai"
    key_variable: Annotated[str, Meta(description="The environment variable that holds its key.")] = (
        "EVOLVE_API_KEY"
    )
    timeout: Annotated[float, Meta(gt=0, le=3600, description="Seconds that one call may take.")] = 60.0
    max_calls: Annotated[int, Meta(ge=1, description="Most calls that a process makes in ten minutes.")] = 40


class Prices(_Section, frozen=True):
    cached: Annotated[float, Meta(ge=0, description="Cost of a token in the unchanged prefix.")] = 0.1
    uncached: Annotated[float, Meta(ge=0, description="Cost of any other input token.")] = 1.25


PRICE_PRESETS = {"anthropic": Prices(0.1, 1.25), "deepseek": Prices(0.02, 1.0)}
"""Multiples of the plain input price. Anthropic charges extra for writing to the cache."""


_Dollars = Annotated[float, Meta(ge=0, le=1e6, description="For a million tokens.")]


class ModelPrice(_Section, frozen=True, omit_defaults=True):
    model: Annotated[str, Meta(description="Its name, in which `*` stands for anything.")]
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None


class Stuck(_Section, frozen=True):
    repeats: Annotated[
        int, Meta(ge=2, le=20, description="Times that a call or a cycle gives one result before a signal.")
    ] = 3
    errors: Annotated[
        int, Meta(ge=2, le=20, description="Times that one error comes, under any calls, before a signal.")
    ] = 5
    stale_calls: Annotated[
        int, Meta(ge=2, description="Calls in a row that bring nothing new before a signal.")
    ] = 10
    waits: Annotated[
        int, Meta(ge=2, description="Waits or polls that bring nothing new before a signal.")
    ] = 30
    cooldown: Annotated[int, Meta(ge=0, description="Model responses between two resets.")] = 5
    resets_per_turn: Annotated[int, Meta(ge=0, description="Most resets in one turn.")] = 1
    resets_per_task: Annotated[int, Meta(ge=0, description="Most resets in one task.")] = 3


class Evolution(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Off: nothing is mined, and no experience or skill shown.")] = (
        True
    )
    mining: Annotated[bool, Meta(description="Mine experiences from sessions.")] = True
    routing: Annotated[bool, Meta(description="Record which active skills match a task.")] = True
    skill_injection: Annotated[bool, Meta(description="Show the model the skills that match.")] = False
    reflection_model: Annotated[
        str, Meta(description="Model that draws lessons from your words when a task ends.")
    ] = ""


class Commons(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Allow capsules to be exported and synced.")] = False


class Bench(_Section, frozen=True):
    max_input_tokens: Annotated[
        int, Meta(ge=1, description="Most input tokens that one arm of a live benchmark sends.")
    ] = 100_000
    max_turns: Annotated[int, Meta(ge=1, description="Most model calls of an arm.")] = 6
    max_tool_calls: Annotated[int, Meta(ge=0, description="Tool calls after which an arm is stopped.")] = 12
    max_seconds: Annotated[int, Meta(ge=1, description="Seconds after which an arm is stopped.")] = 180


class Settings(_Section, frozen=True):
    budget: Annotated[
        int,
        Meta(ge=MIN_BUDGET, description="Tokens that a context may hold, with a host's prompt and tools."),
    ] = 128_000
    context_threshold: Annotated[
        float, Meta(gt=0, le=1, description="Share of the budget at which compaction starts.")
    ] = 0.95
    cache_minutes: Annotated[
        float, Meta(ge=0, description="Idle time after which the provider's cache has lapsed; 0 for never.")
    ] = 5
    fresh_tail_count: Annotated[
        int, Meta(ge=1, description="Fewest of the newest messages that a cut leaves, room permitting.")
    ] = 4
    leaf_chunk_tokens: Annotated[
        int, Meta(ge=100, description="Tokens of messages under one leaf summary.")
    ] = 20_000
    incremental_max_depth: Annotated[
        int, Meta(ge=-1, description="Deepest summary made unless the budget demands more; -1 for no limit.")
    ] = -1
    new_session_retain_depth: Annotated[
        int, Meta(ge=-1, description="Shallowest summaries that `/new` keeps; -1 keeps everything.")
    ] = 2
    never_shorten: Annotated[
        tuple[str, ...], Meta(description="Tools or commands whose results stay whole, such as `git diff*`.")
    ] = ()
    summary_model: Annotated[str, Meta(description="Model that adds a narrative to summaries.")] = ""
    expansion_model: Annotated[
        str, Meta(description="Model that answers `lcm_expand_query`. Empty: `summary_model`.")
    ] = ""
    ignore_session_patterns: Annotated[
        tuple[str, ...], Meta(description="Sessions that are neither stored nor compacted.")
    ] = ()
    stateless_session_patterns: Annotated[
        tuple[str, ...], Meta(description="Sessions that may recall, but store nothing.")
    ] = ()
    recall_other_projects: Annotated[bool, Meta(description="Let the recall tools reach other projects.")] = (
        False
    )
    recall_other_agents: Annotated[
        bool, Meta(description="Let the recall tools reach other agents' sessions.")
    ] = False
    seal_after_minutes: Annotated[
        int, Meta(ge=0, description="Idle time after which a session is sealed.")
    ] = 1440
    recipe: Annotated[
        Literal["baseline", "reset-v1"],
        Meta(description="`baseline` only records stuck signals; `reset-v1` also tells the model."),
    ] = "reset-v1"
    model_prices: Annotated[
        tuple[ModelPrice, ...], Meta(description="Your own prices in dollars, in place of the list prices.")
    ] = ()
    stuck: Stuck = field(default_factory=Stuck)
    evolution: Evolution = field(default_factory=Evolution)
    commons: Commons = field(default_factory=Commons)
    endpoint: Endpoint = field(default_factory=Endpoint)
    prices: Prices = field(default_factory=Prices)
    bench: Bench = field(default_factory=Bench)

    @property
    def unstored_patterns(self) -> tuple[str, ...]:
        return self.ignore_session_patterns + self.stateless_session_patterns

    def cache_lapses(self, used_at: int | None, now: int | None) -> bool:
        """Both are in milliseconds. If either is unknown, it does not."""
        return bool(used_at and now and used_at > 0 and 0 < self.cache_minutes * 60_000 < now - used_at)

    @property
    def mines(self) -> bool:
        return self.evolution.enabled and self.evolution.mining


def matches(patterns: Iterable[str], *names: str | None) -> bool:
    """As lossless-claw writes patterns for sessions: `*` stays between colons, and `**` crosses them."""
    wildcards = {"**": ".*", "*": "[^:]*"}

    def regex(pattern: str) -> str:
        return "".join(wildcards.get(part) or re.escape(part) for part in re.split(r"(\*\*?)", pattern))

    return any(re.fullmatch(regex(pattern), name) for pattern in patterns for name in names if name)
