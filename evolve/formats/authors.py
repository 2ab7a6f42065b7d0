"""Tells what a person typed from what a harness put around it, in a prompt or in a tool's result."""

import re
from collections.abc import Iterator
from typing import Any

from evolve import regex
from evolve.events import Block, Message, Origin, Text
from evolve.folds.actions import parse_arguments
from evolve.formats import fields

_TAGS = (
    r"system[-_](?:reminder|notification|instruction)|ide_\w+|(?:local-)?command-\w+|bash-\w+|task-notification"
    r"|teammate-message|user-prompt-submit-hook|environment_context|user_instructions|user_shell_command"
    r"|user_action|turn_aborted|subagent_notification|goal_context|skill|relevant[-_]memories|evolve-\w+"
    r"|agent-message|cross-session-message|hook_prompt|recommended_plugins|codex_internal_context"
)
_OPENING = regex.lazy(
    rf"\s*(?:<({_TAGS})(?: [^<>]*)?>.*?</\1>"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
    r"|[\w ]{1,60} \(untrusted[\w ,]*\):\n```json\n.*?\n```"
    r"|System(?: \(untrusted\))?: \[\d{4}-[^\n]*"
    r"|# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:)\s*",
    re.S,
)
_WHOLE = regex.lazy(
    r"\s*(?:\[Request interrupted by user|Caveat: The messages below were generated"
    r"|This session is being continued from a previous conversation"
    r"|(?:Stop|(?:[A-Z][a-z]+){2,4})(?::\S+)? hook "
    r"(?:feedback|blocking error|additional context|stopped continuation)(?: from command)?:"
    r"|The user wants to clarify these questions|User chose to stay in plan mode"
    # What a harness without tool calls shows of a command, and its reminders of the format.
    r"|<(?:returncode|exception|observation|tool_response|tool_result|function_results)>"
    r'|\{\s*"returncode":'
    r"|OBSERVATION:|Observation: ?\n|EXECUTION RESULT of \[|New Terminal Output:"
    r"|Current [Tt]erminal [Ss]tate:"
    r"|\[\w+ for '[^\n]*'\] Result:|Please always provide EXACTLY ONE action|Your output was not formatted"
    r"|The last command <command>|Please continue (?:working on the task )?on whatever approach"
    r"|# AGENTS\.md instructions|<permissions instructions>|STRATEGY_RESET \(from evolve"
    r"|A new session was started via /new|Read HEARTBEAT\.md|Pre-compaction memory flush"
    r"|\[(?:OpenClaw heartbeat|Subagent (?:Context|Task)|System Message|Inter-session message|cron:)"
    # A slash command, unless it is the name of a folder.
    r"|/(?!(?:bin|dev|etc|home|opt|tmp|usr|var)\b)[a-z][\w:-]*(?: [^\n]*)?\s*\Z)"
)
_SHELL_STATE = regex.lazy(r"\(Open file: .*\)\n\(Current directory: .*\)\nbash-\$\s*\Z")
"""Ends each of SWE-agent's observations, and also the message with its task."""
_OURS = regex.lazy(r"\s*(?:<evolve-|STRATEGY_RESET \(from evolve)")
_REMINDER = "<system-reminder>"
_REASON = regex.lazy(
    r"(?:(?:The user doesn't want to proceed|Permission for this tool use was denied)[^\n]{0,300}?"
    r"(?:[Tt]he user said:|reason for the rejection:)"
    r"|(?:Error: )?The user chose to keep planning; their feedback:)"
)
_AFTER_REASON = "\n\nNote: The user's next message may contain"
_ANSWERED = regex.lazy(r"(?:The user|User has) answered[^\n:]{0,30}: |Your questions have been answered: ")
_ANSWER = regex.lazy(r'"="(.*?)"(?=, "|\. [A-Z]| (?:user )?notes: |\.?\s*\Z)', re.S)


def split_by_author(block: Block, origin: Origin) -> Iterator[tuple[Origin, Block]]:
    """The block in parts that add up to it, each with who wrote it. Unmarked text is `origin`'s."""
    if not isinstance(block, Text):
        yield origin, block
        return
    text, start = block.text, 0
    while opening := _OPENING.match(text, start):
        yield _machine(opening[0])
        start = opening.end()
    if start and start == len(text):
        return
    if _WHOLE.match(text, start) or (_SHELL_STATE.search(text[-1000:]) and "\nISSUE:" not in text):
        yield _machine(text[start:])
    elif text.rstrip().endswith("</system-reminder>") and (end := text.find("\n" + _REMINDER, start)) >= 0:
        yield origin, Text(text[start:end])
        yield _machine(text[end:])
    else:
        yield origin, Text(text[start:])


def reason_in(result: Message, *, framed: bool = True) -> list[str]:
    """What a person typed on turning the call down. If not `framed`, that may be the whole text."""
    found = _REASON.match(result.text) if result.is_error else None
    if framed and not found:
        return []
    reason = result.text[found.end() if found else 0 :].partition(_AFTER_REASON)[0].strip()
    parts = split_by_author(Text(reason), "human") if reason else ()
    return [part.text.strip() for who, part in parts if who == "human" and isinstance(part, Text)]


def answers_in(result: Message) -> list[str]:
    """What a person answered, in the result of a tool that asks them."""
    if _ANSWERED.match(result.text):
        return _ANSWER.findall(result.text)
    text = result.text[max(result.text.find("\n{"), 0) :]  # the data may follow a line of prose
    return list(_answers(parse_arguments(text).get("answers")))


def _answers(given: Any) -> Iterator[str]:
    """Hosts key them by question or list them, and give each as a text, as choices, or as both."""
    if isinstance(given, str):
        yield given.removeprefix("user_note: ")
    elif isinstance(given, dict) and "selected" in given and "id" in given:
        yield from _answers([given["selected"], given.get("custom")])
    else:
        for part in given.values() if isinstance(given, dict) else fields.items(given):
            yield from _answers(part)


def is_ours(text: str) -> bool:
    return bool(_OURS.match(text))


def _machine(text: str) -> tuple[Origin, Block]:
    return "evolve" if is_ours(text) else "harness", Text(text)
