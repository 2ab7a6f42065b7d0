"""The agent's to-do list and its written plan, from whichever planning tools its host has."""

import re
from typing import Any

from msgspec import Struct

from evolve import regex
from evolve.context.dialogue import Remark
from evolve.context.entries import Entry
from evolve.folds.actions import parse_arguments
from evolve.folds.assent import accepts
from evolve.folds.results import is_refusal
from evolve.formats import fields
from evolve.tokens import head

_PLANNER = regex.lazy(
    r"(?i)todo(?!ist)|task_?(?:create|update|tracker|list)|(?:enter|exit)_?plan_?mode"
    r"|(?:^|__|[.:/])plan(?:ner|ning|_update)?$"
    r"|(?<![a-z])(?:create|make|present|propose|request|set|submit|update|write)_?(?:task_)?plan(?:_approval)?$"
)
"""A plan is also what a phone or a subscription has."""
_APPROVES = regex.lazy(
    r"(?i)\W*(?:(?:the|your|user|plan|has|was|is|been|i|status)\W+){0,5}"
    r"(?:approved?|accepted|yes|lgtm|looks good|go ahead)\b(?!\W*false)"
)
_LISTS = ("todos", "plan", "task_list", "steps", "items")
_TITLES = ("content", "step", "subject", "title", "description", "text")
_DONE = ("completed", "done", "cancelled")
_MOST = 100


def is_planner(tool: str) -> bool:
    return bool(_PLANNER.search(tool))


class Todo(Struct, array_like=True):
    text: str
    status: str = "pending"
    detail: str = ""

    @property
    def is_open(self) -> bool:
        return self.status not in _DONE


class Plans(Struct):
    todos: dict[str, Todo] = {}
    source: str = ""
    """The message that last changed them."""
    written: Remark | None = None
    """The latest plan that the agent put to the user through a tool, and that was approved."""
    sent: Remark | None = None
    """One whose result gave no verdict, so that the user's next message may."""

    def hear(self, reply: str) -> None:
        self.written, self.sent = self.sent if self.sent and accepts(reply) else self.written, None

    def absorb(self, asked: Entry, result: Entry) -> None:
        answer = result.answer
        if not answer or answer.failed or not is_planner(answer.tool) or is_refusal(result.whole.text):
            return
        given = parse_arguments(asked.whole.calls[answer.position].arguments)
        listed = next((given[name] for name in _LISTS if isinstance(given.get(name), list)), None)
        if text := fields.text(given.get("plan")):
            plan = Remark(asked.id, "agent", head(text, 8000))
            self.written, self.sent = (
                (plan, None) if _APPROVES.match(result.whole.text) else (self.written, plan)
            )
            return
        if listed is not None:
            self.todos = self.todos if given.get("merge") else {}
            for number, item in enumerate(listed[:_MOST], 1):
                self._set(fields.name(fields.table(item).get("id")) or str(number), item)
        elif name := fields.name(given.get("taskId")):
            self._set(name, given)
        elif made := re.search(r"#(\d+)", result.whole.text[:100]):
            self._set(made[1], given)
        else:
            return
        self.source = asked.id

    def _set(self, name: str, item: Any) -> None:
        given, old = {"text": item} if isinstance(item, str) else fields.table(item), self.todos.get(name)
        texts = [head(text, 150) for key in _TITLES if (text := fields.text(given.get(key)))]
        if old and "description" in given and len(texts) == 1 and old.detail:
            texts.insert(0, old.text)
        status = head(fields.text(given.get("status")) or (old.status if old else "pending"), 5)
        if status == "deleted":
            self.todos.pop(name, None)
        elif texts:
            self.todos[name] = Todo(texts[0], status, " ".join(texts[1:2]))
        elif old:
            self.todos[name] = Todo(old.text, status, old.detail)
        self.todos = dict(list(self.todos.items())[-_MOST:])
