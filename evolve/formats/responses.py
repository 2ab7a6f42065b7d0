"""Items of OpenAI's Responses API, which Codex records and some message lists hold."""

from typing import Any

from evolve.events import Message, Opaque, Origin
from evolve.formats import content, fields
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.transcript import HostRecord, unknown


def pieces_of(item: HostRecord, response: str, origin: Origin = "human") -> list[Message]:
    """`response` names the run of model output that the item belongs to, if it is the model's."""
    call_id = item.get("call_id") or item.get("id")
    match item:
        case {"role": "assistant"}:
            return content.reply(content.blocks_of(item.get("content")), response)
        case {"role": "user"}:
            return content.prompt(content.blocks_of(item.get("content")), origin)
        case {"role": "developer" | "system"}:
            return content.notice("system", item.get("content"))
        case {"type": "reasoning"}:
            parts = [*fields.items(item.get("summary")), *fields.items(item.get("content"))]
            text = "\n\n".join(filter(None, (fields.text(fields.table(part).get("text")) for part in parts)))
            thought = content.thinking(text, item.get("encrypted_content"))
            return content.reply((thought,), response) if thought else []
        case {"type": "function_call" | "custom_tool_call", "name": str(tool)}:
            call = content.call(call_id, tool, item.get("arguments", item.get("input")))
            return content.reply((call,), response)
        case {"type": "local_shell_call" | "tool_search_call" | "web_search_call" as kind}:
            call = content.call(
                call_id, kind.removesuffix("_call"), item.get("arguments", item.get("action"))
            )
            # The provider runs a web search within the response, and no result is recorded.
            return content.reply((call,), response, aside=kind == "web_search_call")
        case {"type": "function_call_output" | "custom_tool_call_output" | "local_shell_call_output"}:
            return [content.result(call_id, _output(item.get("output")))]
        case {"type": "tool_search_output"}:
            return [content.result(call_id, arguments_text(item.get("tools")))]
        case {"type": "compaction" | "compaction_summary" | "image_generation_call"}:
            return content.reply((Opaque(item),), aside=True)
        case {"type": "ghost_snapshot"}:
            return []
    raise unknown("item type", item.get("type"))


def _output(output: Any) -> Any:
    return output.get("content", output) if isinstance(output, dict) else output
