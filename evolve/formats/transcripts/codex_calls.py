"""What Codex's display log tells of a call that has ended, in the spelling of any release."""

from typing import Any, NamedTuple

from evolve.formats import fields
from evolve.formats.transcripts.transcript import HostRecord


class Ended(NamedTuple):
    tool: str
    arguments: Any
    output: Any
    ending: dict[str, Any]
    """Fields of its result."""


def ended(report: HostRecord) -> Ended | None:
    status = report.get("status")
    declined = {"rejected": True} if status == "declined" else {}
    printed = "".join(fields.text(report.get(stream)) or "" for stream in ("stdout", "stderr"))
    match report.get("type"):
        case "CommandExecution" | "exec_command_end":
            arguments = {"cmd": report.get("command"), "workdir": report.get("cwd")}
            output, code = report.get("aggregated_output") or printed, fields.integer(report.get("exit_code"))
            return Ended("exec_command", arguments, output, {"exit_code": code} | declined)
        case "FileChange" | "patch_apply_end":
            failed = report.get("success") is False or status in ("failed", "declined")
            patch = _patch(fields.table(report.get("changes")))
            return Ended("apply_patch", patch, printed, {"is_error": failed} | declined)
        case "McpToolCall" | "mcp_tool_call_end":
            call, outcome = fields.table(report.get("invocation", report)), fields.table(report.get("result"))
            result = fields.table(outcome.get("Ok", outcome))
            error = outcome.get("Err") or fields.table(report.get("error")).get("message")
            failed = bool("Err" in outcome or error or result.get("isError") or status == "failed")
            tool = f"mcp__{call.get('server')}__{call.get('tool')}"
            return Ended(tool, call.get("arguments"), error or result.get("content"), {"is_error": failed})
    return None


def _patch(changes: HostRecord) -> str:
    """As the model would have written it for the tool itself."""
    lines = ["*** Begin Patch"]
    for path, change in ((path, fields.table(change)) for path, change in changes.items()):
        if change.get("type") == "add":
            added = (fields.text(change.get("content")) or "").removesuffix("\n").split("\n")
            lines += [f"*** Add File: {path}", *(f"+{line}" for line in added)]
        elif change.get("type") == "delete":
            lines.append(f"*** Delete File: {path}")
        else:
            moved = [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
            diff = (fields.text(change.get("unified_diff")) or "").removesuffix("\n")
            lines += [f"*** Update File: {path}", *moved, diff]
    return "\n".join([*lines, "*** End Patch"])
