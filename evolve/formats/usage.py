"""What providers report of a response's tokens."""

from typing import Any

import msgspec
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Usage
from evolve.formats import fields


class _Cached(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Reported(msgspec.Struct):
    """The fields of OpenAI's two, DeepSeek's and Anthropic's `usage`."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: int | None = None
    input_tokens: int | None = None
    input_tokens_details: _Cached | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


def usage_of(reported: Any, model: str | None = None) -> Usage:
    try:
        usage = msgspec.convert(fields.scrub(reported), _Reported)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"bad usage: {error}") from None
    if usage.prompt_tokens is None and usage.input_tokens is None:
        raise InvalidInput("usage needs prompt_tokens or input_tokens")
    within = usage.prompt_tokens_details or usage.input_tokens_details or _Cached()
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    counted = Usage(
        id="",
        model=model,
        # Anthropic's input_tokens leaves out the cached part.
        input_tokens=usage.prompt_tokens or (usage.input_tokens or 0) + read + written,
        output_tokens=usage.completion_tokens or usage.output_tokens or 0,
        cache_read_tokens=within.cached_tokens or usage.prompt_cache_hit_tokens or read,
        cache_write_tokens=within.cache_write_tokens or written,
    )
    return with_surcharges(counted, reported)


def with_surcharges(usage: Usage, reported: Any) -> Usage:
    """With what Anthropic's `usage` says of the things that raise its price."""
    said = fields.table(reported)
    hourly = fields.count(fields.table(said.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    speed = None if said.get("speed") == "standard" else fields.name(said.get("speed"))
    return structs.replace(usage, cache_write_1h_tokens=hourly, speed=speed)
