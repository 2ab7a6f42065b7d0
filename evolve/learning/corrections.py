"""Whether a human's message corrects the agent, from its wording and from what came just before it."""

import re

from msgspec import Struct

from evolve.events import Boundary, Message
from evolve.folds.timeline import Moment
from evolve.learning.cues import STRONG, WEAK

_READ = 1500
"""Characters of a message that are read. A correction comes first, and pasted material after it."""
_OPENING = 240
"""Weak cues count this near the start of its own words, and strong ones twice as far."""
_ANSWER = 30
"""A "no" in a message this short, after a question, only answers it."""

_PASTED = re.compile(
    r"```.*?(?:```|\Z)|^(?:[ \t]{2,}|[>$❯➜⏺│|]|\w{0,40}(?:[Ee]rror|fatal|[Ww]arning): ).*?$", re.S | re.M
)
_QUOTED = re.compile(r'"[^"\n]{12,200}"|“[^”\n]{12,200}”|`[^`\n]{1,200}`')
_CONTRACTED = re.compile(r"\b(do|does|did|is|was|are|were|has|have|should|would|could|ca|wo)(?:nt| ?not)\b")
_REFUSED = re.compile(
    r"\[Request interrupted|The user doesn't want to|[Uu]ser (?:rejected|denied|declined)|<turn_aborted>"
    r"|(?:rejected|aborted|denied|cancell?ed) by (?:the )?user"
)

_ERROR = re.compile(r"(?m)^(?:\w{0,40}Error|error|fatal|panic)(?:\[\w+\])?: |^Traceback |^npm ERR!")
_REQUEST = re.compile(r"\b(?:can|could) you\b|\b(?:please|help|fix|explain)\b|[请帮]")
_CARRY_ON = re.compile(r"\W*(?:ok\w*\W+|sorry\W+)?(?:continue|go on|go ahead|proceed|resume|yes|继续)")


def own_words(text: str) -> str:
    """The start of a message, without the code and output pasted into it."""
    return _PASTED.sub("", text[:_READ].strip()).strip().replace("’", "'")


def is_refusal(text: str) -> bool:
    """A host's note that the user stopped the agent or turned down its call."""
    return bool(_REFUSED.search(text, 0, 120))


def cue(text: str, stopped: str = "", *, edited: bool = False) -> str:
    """Why `text` is a correction, or nothing. `stopped` is how the user has just stopped the agent."""
    words = _CONTRACTED.sub(r"\1n't", _QUOTED.sub("x", own_words(text)[: 2 * _OPENING]).lower())
    found = {stopped: 1} if stopped and not _CARRY_ON.match(words) else {}
    # Handing back an error with no request says that the agent's change does not work.
    if edited and _ERROR.search(text, 0, _READ) and not _REQUEST.search(words, 0, _OPENING):
        found["error"] = 2
    found |= dict.fromkeys(WEAK.found(words[:_OPENING]), 1) | dict.fromkeys(STRONG.found(words), 2)
    return "+".join(found) if sum(found.values()) >= 2 else ""


class Listener(Struct):
    """Keeps what surrounds a human's message."""

    acted: bool = False
    """The agent has done something that could be corrected."""
    edited: bool = False
    asked: bool = False
    """Its last words were a question, to which "no" is an answer."""
    stopped: str = ""

    def add(self, moment: Moment) -> str:
        """The cue, if this is a human's message that corrects the agent."""
        event = moment.event
        if isinstance(event, Boundary):
            if event.reason == "interrupt":
                self.stopped = self.stopped or "interrupt"
            elif event.reason in ("new", "reset"):
                self.acted, self.edited, self.asked, self.stopped = False, False, False, ""
        elif not isinstance(event, Message):
            pass
        elif event.origin == "model":
            self.acted, self.stopped = True, ""
            self.asked = not moment.calls and event.text.rstrip().endswith(("?", "？"))
        elif event.origin == "human" and not event.aside:
            found = cue(event.text, self.stopped, edited=self.edited)
            answers = self.asked and found == "refusal" and len(event.text) < _ANSWER
            self.asked, self.stopped = False, ""
            return found if self.acted and not answers else ""
        elif moment.result:
            self.edited = self.edited or moment.result.call.action.kind == "edit"
            if (moment.result.is_error or len(moment.result.text) < 200) and is_refusal(moment.result.text):
                self.stopped = "rejection"
        elif event.origin == "harness" and is_refusal(event.text):
            self.stopped = self.stopped or "interrupt"
        return ""
