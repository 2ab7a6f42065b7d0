"""Tells what a person typed from what a harness put into the same message."""

import re
from collections.abc import Iterator

from evolve import regex
from evolve.events import Block, Origin, Text

_TAGS = (
    r"system[-_](?:reminder|notification|instruction)|ide_\w+|(?:local-)?command-\w+|bash-\w+|task-notification"
    r"|teammate-message|user-prompt-submit-hook|environment_context|user_instructions|user_shell_command"
    r"|user_action|turn_aborted|subagent_notification|goal_context|skill|relevant[-_]memories|evolve-\w+"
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
    r"|This session is being continued from a previous conversation|Stop hook feedback:"
    r"|# AGENTS\.md instructions|<permissions instructions>|STRATEGY_RESET \(from evolve"
    r"|A new session was started via /new|Read HEARTBEAT\.md|Pre-compaction memory flush"
    r"|\[(?:OpenClaw heartbeat|Subagent (?:Context|Task)|System Message|Inter-session message|cron:)"
    # A slash command, unless it is the name of a folder.
    r"|/(?!(?:bin|dev|etc|home|opt|tmp|usr|var)\b)[a-z][\w:-]*(?: [^\n]*)?\s*\Z)"
)
_OURS = regex.lazy(r"\s*(?:<evolve-|STRATEGY_RESET \(from evolve)")
_REMINDER = "<system-reminder>"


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
    if _WHOLE.match(text, start):
        yield _machine(text[start:])
    elif text.rstrip().endswith("</system-reminder>") and (end := text.find("\n" + _REMINDER, start)) >= 0:
        yield origin, Text(text[start:end])
        yield _machine(text[end:])
    else:
        yield origin, Text(text[start:])


def _machine(text: str) -> tuple[Origin, Block]:
    return "evolve" if _OURS.match(text) else "harness", Text(text)
