"""The tools' parameters, under lossless-claw's names. Their schemas are generated from these."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from evolve.errors import InvalidInput
from evolve.formats.fields import scrub


class _Scoped(Struct, kw_only=True, rename="camel"):
    all_conversations: Annotated[bool, Meta(description="Include this project's other sessions.")] = False
    conversation_id: Annotated[str | int, Meta(description="Only this session, as named in a hit.")] = ""


class _Capped(_Scoped, kw_only=True):
    token_cap: Annotated[int, Meta(ge=0, description="Most tokens to return.")] = 0


class _Paged(_Capped, kw_only=True):
    page: Annotated[int, Meta(ge=1, description="Which page, if it takes several.")] = 1
    start_line: Annotated[int, Meta(ge=0, description="First line to show, from 1.")] = 0
    end_line: Annotated[int, Meta(ge=0, description="Last line to show.")] = 0


class Grep(_Capped, kw_only=True):
    """Search everything said and done earlier, including text that was summarised or shortened."""

    pattern: Annotated[
        str, Meta(description="An RE2 regex (case is ignored), or a question or words for full_text.")
    ]
    mode: Literal["regex", "full_text"] = "regex"
    scope: Literal["messages", "summaries", "both", "files"] = "both"
    file_ids: Annotated[list[str], Meta(description="Search only within these ids.")] = []
    since: Annotated[str, Meta(description="An ISO date or time.")] = ""
    before: Annotated[str, Meta(description="An ISO date or time.")] = ""
    origin: Annotated[
        Literal["any", "human", "model", "tool", "harness"], Meta(description="Who wrote it.")
    ] = "any"
    limit: Annotated[int, Meta(ge=1, le=200)] = 20
    sort: Literal["recency", "relevance", "hybrid"] = "relevance"


class Describe(_Paged, kw_only=True):
    """Show one summary with what it was made from, or one message whole."""

    id: Annotated[str, Meta(description="A sum_ or msg_ id.")]


class Expand(_Paged, kw_only=True):
    """Get back the original messages under a summary, or any lines of a shortened message."""

    id: Annotated[str, Meta(description="A sum_ or msg_ id.")] = ""
    summary_ids: Annotated[list[str], Meta(description="Several such ids.")] = []
    query: Annotated[str, Meta(description="In place of ids: expand what best matches these words.")] = ""
    around: Annotated[int, Meta(ge=0, le=100, description="Also so many messages before and after it.")] = 0
    max_depth: Annotated[int, Meta(ge=0, description="Levels to go down. Default: all.")] = 0
    include_messages: Annotated[bool, Meta(description="False: stop at the lowest summaries.")] = True


class ExpandQuery(_Capped, kw_only=True):
    """Answer a question from the original messages, with the ids that it rests on."""

    prompt: Annotated[str, Meta(description="The question.")]
    query: Annotated[str, Meta(description="Words to search for. Default: the question.")] = ""
    summary_ids: Annotated[list[str], Meta(description="Look only under these summaries.")] = []
    max_tokens: Annotated[int, Meta(ge=1, description="Most tokens in the answer.")] = 2000
    timeout_ms: Annotated[int, Meta(ge=1, description="How long to wait for the model.")] = 25_000


class Remember(Struct, kw_only=True, rename="camel"):
    """Keep for later tasks a lasting rule, preference or fact that the user stated. No one-off requests."""

    lesson: Annotated[str, Meta(description="One sentence that stands alone, close to the user's words.")]
    quote: Annotated[
        str, Meta(description="The user's exact words that teach it. Without them the user must accept it.")
    ] = ""
    all_projects: Annotated[bool, Meta(description="Only if the quoted words say so.")] = False


REMEMBER = "lcm_remember"
TOOLS: dict[str, type[Struct]] = {
    "lcm_grep": Grep,
    "lcm_describe": Describe,
    "lcm_expand": Expand,
    "lcm_expand_query": ExpandQuery,
    REMEMBER: Remember,
}


def parsed(name: str, arguments: Mapping[str, Any] | str) -> Struct:
    if name not in TOOLS:
        raise InvalidInput(f"there is no tool {name!r}; evolve's tools are {', '.join(TOOLS)}")
    try:
        given = msgspec.json.decode(arguments or "{}") if isinstance(arguments, str) else dict(arguments)
        present = {key: value for key, value in scrub(given).items() if value is not None}
        return msgspec.convert(present, TOOLS[name], strict=False)
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidInput(f"bad arguments for {name}: {error}") from None


def schemas(types: Mapping[str, type[Struct]] = TOOLS) -> list[dict[str, Any]]:
    """As OpenAI's `tools`, from each tool's type of parameters."""
    _, components = msgspec.json.schema_components(types.values())
    tools = []
    for name, parameters in types.items():
        schema = components[parameters.__name__]
        for field in schema["properties"].values():
            # Some providers refuse a property without one plain type.
            field.pop("anyOf", None)
            field.setdefault("type", "string")
            if field.get("default") in ("", 0, []):
                del field["default"]
        del schema["title"]
        function = {"name": name, "description": schema.pop("description"), "parameters": schema}
        tools.append({"type": "function", "function": function})
    return tools
