"""Runs chat messages, and events among them, through the learning folds."""

import msgspec

from evolve.events import START, SessionStarted
from evolve.folds.timeline import Timeline
from evolve.formats.openai import from_chat
from evolve.learning.coach import Coach
from evolve.learning.findings import Lesson, Signal
from evolve.learning.learner import Learner
from evolve.learning.lessons.experiences import merge
from evolve.learning.stuck.detector import Detector
from evolve.settings import Settings
from tests.support.chats import assistant, shell, step, user

HOUR = 3_600_000
NPM_ERROR = 'npm error code EUNSUPPORTEDPROTOCOL\nnpm error Unsupported URL Type "workspace:": workspace:*'


def edit(number=0, path="src/app.py"):
    return step("edit", "Edited.", path=path, old_string=f"old {number}", new_string=f"new {number}")


def flat(items):
    return [x for item in items for x in (flat(item) if isinstance(item, list) else [item])]


def restored(state):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=type(state))


class Run:
    """A live session in small: the coach is asked before each of the model's messages."""

    def __init__(self, *items, name="s", hour=0, known=(), settings=None, resumed=False, **started):
        self.name, self.known, self.resumed = name, known, resumed
        self.settings = msgspec.convert(settings or {}, Settings)
        self.timeline, self.detector, self.learner, self.coach = Timeline(), Detector(), Learner(), Coach()
        self.at, self.found, self.injections = (1000 + hour) * HOUR, [], []
        self._add(SessionStarted(id=START, at=self.at, host="test", **{"project": "shop", **started}))
        self.feed(*items)

    def feed(self, *items):
        for item in flat(items):
            if isinstance(item, dict):
                if item["role"] == "assistant":
                    self.ask()
                self.at += 1000
                item = from_chat(item, id=f"#{self.timeline.count}", after=None, at=self.at)
            self._add(item)
        return self

    def ask(self):
        advice = self.coach.advise(self.settings, lambda: self.known)
        self.injections += advice
        for injection in advice:
            self._add(injection)
        return advice

    def _add(self, event):
        moment = self.timeline.add(event)
        self.found += filter(None, [self.detector.add(moment, self.settings.stuck)])
        self.found += self.learner.add(moment, self.settings)
        self.coach.add(moment, self.settings)
        if self.resumed:
            self.detector, self.learner, self.coach = map(restored, (self.detector, self.learner, self.coach))

    def findings(self, kind):
        return [f for f in self.found + restored(self.learner).finish(self.settings) if isinstance(f, kind)]

    @property
    def signals(self):
        return self.findings(Signal)

    @property
    def lessons(self):
        return [(self.name, lesson) for lesson in self.findings(Lesson)]


def learned(*runs, retractions=()):
    return merge([lesson for run in runs for lesson in run.lessons], retractions)


def offered(request, known, **options):
    return "".join(injection.text for injection in Run(user(request), known=known, **options).ask())


def corrected(text, request="Install the dependencies", **options):
    return Run(user(request), assistant("Done."), user(text), **options)


def switched_to_pnpm(**options):
    steps = [shell("npm install", NPM_ERROR, 1), shell("pnpm install", "Done in 3s")]
    return Run(user("Set things up"), steps, **options)
