"""Forks, merging, forgetting, backups, restores and imports in any order."""

import shutil
import tempfile
from collections import Counter
from copy import deepcopy
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from evolve.events import ERASED
from evolve.importing.ingest import ImportOptions
from evolve.importing.sources import import_all
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.upkeep import backup
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families
from tests.support.durability import assert_sound, texts
from tests.support.erasure import contents
from tests.support.transcripts import claude, claw, claw_header, codex_chat, iso, role_of, write

ANY = st.integers(0, 99)
SIDE = st.sampled_from([0, 0, 1])


def records(host, name, parent, said):
    """`said` has each message's text and time."""
    links = list(zip([None, *(words for words, _ in said)], said, strict=False))
    began = next(at for words, at in said if owner(words) == name)
    if host == "codex":
        return codex_chat(name, *(words for words, _ in said), start=100 * began, forked_from_id=parent)
    if host == "openclaw":
        entries = [
            claw(words, before, role_of(n), words, at) for n, (before, (words, at)) in enumerate(links)
        ]
        return [
            claw_header(name, parentSession=parent and f"/a/{parent}.jsonl", timestamp=iso(began)),
            *entries,
        ]
    about = {"session": name, "forkedFrom": parent and {"sessionId": parent}}
    return [
        claude(words, before, role_of(n), words, second=at, **about)
        for n, (before, (words, at)) in enumerate(links)
    ]


def owner(words):
    return words.split("-")[0]


class Model:
    """A text belongs to the session that said it first, and opens with its name."""

    def __init__(self, home):
        self.home, self.acknowledged, self.forgotten = home, set(), set()
        self.erased, self.attributed = set(), set()
        """The latter came in their own session's file. Others cannot be told from a fork's own."""
        self.doubtful = set()
        """What a forgotten fork may have held for an original."""

    def take(self, said, attributed):
        self.acknowledged |= {w for w in said if owner(w) not in self.forgotten} - self.doubtful
        self.attributed |= self.acknowledged & attributed

    def lose(self, names, files):
        self.forgotten |= names
        self.erased |= {words for words in self.attributed if owner(words) in names}
        self.doubtful |= {w for name in names for w, _ in files[name]} - self.attributed
        self.acknowledged = {w for w in self.acknowledged - self.doubtful if owner(w) not in self.forgotten}


class Stores(RuleBasedStateMachine):
    def __init__(self, folder, host):
        super().__init__()
        self.folder, self.host, self.clock = Path(tempfile.mkdtemp(dir=folder)), host, count()
        self.models = [Model(self.folder / name) for name in ("here", "there")]
        self.files, self.parents, self.archive = {"s0": []}, {"s0": None}, None

    def pick(self, number):
        return list(self.files)[number % len(self.files)]

    @initialize()
    def begin(self):
        self.go_on(0)
        self.fork(0)

    @rule(which=ANY)
    def go_on(self, which):
        name = self.pick(which)
        self.files[name] += [(f"{name}-said-{at}-", at) for at in (next(self.clock), next(self.clock))]

    @precondition(lambda self: len(self.files) < 5)
    @rule(which=ANY)
    def fork(self, which):
        parent, name = self.pick(which), f"s{len(self.files)}"
        if self.host == "claude-code" and self.parents.get(self.parents[parent]):
            # Its forks have no time of their own, so a gap between two of them would hide which came first.
            parent = self.parents[parent]
        self.files[name], self.parents[name] = list(self.files[parent]), parent
        self.go_on(len(self.files) - 1)

    @rule(side=SIDE, chosen=st.lists(ANY, min_size=1, max_size=3))
    def import_(self, side, chosen):
        model = self.models[side]
        for name in map(self.pick, chosen):
            lines = records(self.host, name, self.parents[name], self.files[name])
            assert not import_all(
                Log(model.home), [write(self.folder / f"{name}.jsonl", lines)], ImportOptions()
            ).failed
            if name not in model.forgotten:
                said = {words for words, _ in self.files[name]}
                model.take(said, {words for words in said if owner(words) == name})

    @rule(side=SIDE, which=ANY)
    def forget(self, side, which):
        model = self.models[side]
        if stored := list((log := Log(model.home)).sessions()):
            session = stored[which % len(stored)]
            erasing.forget(log, Families(log), [session])
            model.lose({session.partition(":")[2]}, self.files)

    @rule(side=SIDE)
    def merge(self, side):
        ours, theirs = self.models[side], self.models[1 - side]
        if (theirs.home / "log").exists():
            assert not import_all(Log(ours.home), [theirs.home], ImportOptions(consent=lambda _: True)).failed
            ours.lose(theirs.forgotten - ours.forgotten, self.files)
            ours.erased |= theirs.erased
            # A fork that is left out does not bring what it holds for others.
            left_out = {w for name in ours.forgotten for w, _ in self.files[name]}
            ours.take(theirs.acknowledged - left_out, theirs.attributed)

    @precondition(lambda self: self.models[0].acknowledged)
    @rule()
    def seal_and_back_up(self):
        seal(Log(self.models[0].home))
        self.archive = backup.backup(self.models[0].home), deepcopy(self.models[0])

    @precondition(lambda self: self.archive)
    @rule()
    def restore(self):
        now, then = self.models[0], deepcopy(self.archive[1])
        assert backup.restore(now.home, self.archive[0], force=True).found.damage == []
        then.lose(now.forgotten, self.files)
        then.doubtful, then.erased = then.doubtful | now.doubtful, then.erased | now.erased
        self.models[0] = then

    @invariant()
    def what_was_acknowledged_is_there_once(self):
        for model in self.models:
            found = Counter(
                w for name in Log(model.home).sessions() for w in texts(model.home, name) if w != ERASED
            )
            assert model.acknowledged <= found.keys() and max(found.values(), default=1) == 1
            assert {name.partition(":")[2] for name in Log(model.home).sessions()} <= self.files.keys()

    @invariant()
    def what_was_forgotten_is_nowhere(self):
        for model in self.models:
            files = [data for path in model.home.rglob("*") if path.is_file() for data in contents(path)]
            assert not [w for w in model.erased if any(f'"text":"{w}'.encode() in data for data in files)]

    def teardown(self):
        assert_sound(self.models[0].home)
        shutil.rmtree(self.folder)


@pytest.mark.parametrize("host", ["claude-code", "openclaw"])
def test_any_order_of_operations(tmp_path, host):
    chosen = settings(max_examples=20, stateful_step_count=25, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Stores(tmp_path, host), settings=chosen)


RARE = {
    "an original that stays is merged with a store that forgot its forks' forks": (
        "fork 1, import_ 0 2, forget 0 0, import_ 1 2, import_ 1 0, import_ 1 1, merge 1"
    ),
    "a fork that holds nothing grows in the other store": (
        "fork 1, import_ 0 2, import_ 0 1, merge 1, go_on 1, import_ 0 1, merge 1"
    ),
    "a merge is repeated": "fork 1, import_ 1 0, import_ 1 1, import_ 0 2, merge 0, merge 0",
    "an original is imported before its fork's fork": "go_on 0, fork 1, import_ 0 0, import_ 0 2, forget 0 0",
    "a family is imported from both ends": (
        "fork 1, go_on 1, import_ 0 2, import_ 0 0, import_ 0 1, forget 0 2"
    ),
    "an original goes on where its fork was erased": (
        "fork 1, import_ 0 2, import_ 0 1, import_ 0 0, forget 0 1, go_on 0, import_ 0 0"
    ),
    "what was handed over is merged": (
        "import_ 1 0, go_on 0, fork 0, fork 0, import_ 1 3, merge 0, import_ 1 2, forget 1 2, merge 0"
    ),
    "another fork holds it in this store": (
        "fork 1, import_ 0 1, import_ 1 2, import_ 1 0, merge 0, forget 0 1"
    ),
    "two stores have different parts of one session": (
        "import_ 0 0, go_on 0, import_ 1 1, import_ 1 0, merge 0"
    ),
    "a fork copies what was handed over": (
        "go_on 0, import_ 0 1, import_ 0 0, forget 0 1, fork 0, import_ 0 2"
    ),
    "forks share more than their forgotten original": (
        "import_ 0 0, forget 0 0, fork 1, import_ 0 2, import_ 0 1"
    ),
    "a session further up is not stored": "fork 1, fork 2, import_ 0 0, import_ 0 2, import_ 0 3",
    "only a backup has what the other store forgot": (
        "import_ 0 0, seal_and_back_up, import_ 0 1, restore, import_ 1 0, import_ 1 1, forget 1 1, merge 0"
    ),
}
"""Orders that a few examples seldom reach."""


@pytest.mark.parametrize("host", ["claude-code", "codex", "openclaw"])
@pytest.mark.parametrize("order", RARE)
def test_rare_orders(tmp_path, host, order):
    stores = Stores(tmp_path, host)
    stores.begin()
    for name, *words in map(str.split, RARE[order].split(", ")):
        numbers = [*map(int, words)]
        getattr(stores, name)(*([numbers[0], numbers[1:]] if name == "import_" else numbers))
    stores.what_was_acknowledged_is_there_once()
    stores.what_was_forgotten_is_nowhere()
