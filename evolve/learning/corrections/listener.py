"""Whether a human's message corrects the agent, from its wording and from what came just before it."""

from msgspec import Struct

from evolve import regex
from evolve.events import Boundary, Message
from evolve.folds.actions import is_question
from evolve.folds.results import is_refusal
from evolve.folds.timeline import Moment
from evolve.learning.corrections.cues import SURE, cues_in
from evolve.learning.corrections.wording import READ, asserted

_ANSWER = 60
"""A "no" in a message this short, after a question, only answers it."""
_BARE = 120


_ERROR = regex.lazy(r"(?m)^(?:\w{0,40}Error|error|fatal|panic)(?:\[\w+\])?: |^Traceback |^npm ERR!")
_REQUEST = regex.lazy(r"\b(?:(?:can|could) (?:you|we)|please|help|explain|tell me)\b|[请帮]")
_QUESTION = regex.lazy("[?？吗]|什么|怎么")
_CARRY_ON = regex.lazy(r"\W*(?:ok\w*\W+|sorry\W+)?(?:continue|go on|go ahead|proceed|resume|yes|继续)")


class Listener(Struct):
    """Keeps what surrounds a human's message."""

    acted: bool = False
    """The agent has done something that could be corrected."""
    edited: bool = False
    asked: bool = False
    """Its last words were a question, to which "no" is an answer."""
    stopped: str = ""
    """How the user has just stopped it."""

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
            cue = self._cue(event.text) if self.acted else ""
            self.asked, self.stopped = False, ""
            return cue
        elif moment.result:
            self.edited = self.edited or moment.result.call.action.kind == "edit"
            self.asked = is_question(moment.result.call.tool)
            if moment.result.rejected:
                self.stopped = "rejection"
        elif event.origin == "harness" and is_refusal(event.text):
            self.stopped = self.stopped or "interrupt"
        return ""

    def _cue(self, text: str) -> str:
        words = asserted(text)
        found = cues_in(words)
        if self.asked and len(text) < _ANSWER:
            found.pop("refusal", None)
        # An error or a bare complaint that comes back with no request is about the agent's own change.
        if self.edited and _ERROR.search(text, 0, READ) and not _REQUEST.search(words):
            found["error"] = SURE
        bare = "fault" in found and len(words) < _BARE
        if self.stopped and not _CARRY_ON.match(words):
            found[self.stopped] = 1
        elif self.edited and bare and not _REQUEST.search(words) and not _QUESTION.search(words):
            found["edit"] = 1
        return "+".join(found) if sum(found.values()) >= SURE else ""
