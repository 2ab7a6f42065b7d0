"""The store under any order of its operations, against a plain list of what was said."""

import shutil
import tempfile
from copy import deepcopy
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import evolve
from evolve import config
from evolve.importing.ingest import import_paths
from evolve.log import records
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.projections.build import forgetting
from evolve.session import compacting
from evolve.settings import Settings
from evolve.upkeep import backup
from evolve.upkeep.doctor import examine
from evolve.upkeep.forgetting.choosing import Families
from tests.support.chats import assistant, user
from tests.support.durability import assert_sound, projector, texts, transcript

SLOTS = st.sampled_from("ab")
SIZES = st.sampled_from([0, 3_000, 3_000, 270_000])


class Store(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.home = self.folder / "store"
        self.numbers = count()
        self.said, self.written, self.forgotten = {}, {}, set()
        self.names = {slot: slot for slot in "ab"}
        self.archive = None
        self.open()

    def open(self):
        self.memory, self.sessions = evolve.open(self.home, evolution={"enabled": False}), {}

    def session(self, slot):
        name = self.names[slot]
        if name not in self.sessions:
            self.sessions[name] = self.memory.session(name, project="shop", budget=2_000)
        return self.sessions[name]

    def text(self, size=0):
        return f"message {next(self.numbers)}" + " words" * (size // 6)

    @rule(slot=SLOTS, size=SIZES, reply=st.booleans(), flush=st.booleans())
    def append(self, slot, size, reply, flush):
        session = self.session(slot)
        for speak in (user, assistant)[: 1 + reply]:
            session.append(speak(text := self.text(size)))
            self.said.setdefault(session.id, []).append(text)
        if flush:
            session.flush()

    @rule(slot=SLOTS)
    def assemble(self, slot):
        context = self.session(slot).context()
        if said := self.said.get(self.names[slot]):
            assert said[-1][:12] in str(context)

    @rule()
    def reopen(self):
        self.memory.close()
        self.open()

    @rule(slot=SLOTS, more=st.integers(0, 3), size=SIZES)
    def import_(self, slot, more, size):
        written = self.written.setdefault(slot, [self.text()])
        written += [self.text(size) for _ in range(more)]
        assert not import_paths(Log(self.home), [transcript(self.folder, slot, written)]).failed
        if (name := f"claude-code:{slot}") not in self.forgotten:
            self.said[name] = list(written)

    @precondition(lambda self: self.said)
    @rule(data=st.data(), kept=st.floats(0, 1))
    def tear_a_tail(self, data, kept):
        stream = Log(self.home).stream(data.draw(st.sampled_from(sorted(self.said))))
        line, _ = records.to_line(stream.session, len(stream.read()), b'{"kind":"unheard","id":"torn"}')
        if not stream.path.exists() or stream.path.read_bytes().endswith(b"\n"):
            stream.path.parent.mkdir(exist_ok=True)
            with stream.path.open("ab") as file:
                file.write(line[: int(kept * (len(line) - 1))])

    @precondition(lambda self: self.said)
    @rule()
    def seal(self):
        assert seal(Log(self.home)).damaged == []

    @precondition(lambda self: self.said)
    @rule()
    def project(self):
        assert projector(self.home).catch_up().damaged == []

    @precondition(lambda self: self.said)
    @rule()
    def compact(self):
        small = config.override(Settings(), {"budget": 1_000})
        for name in self.said:
            compacting.compact(Log(self.home), name, small, None, compacting.CompactionReport())

    @precondition(lambda self: self.said)
    @rule()
    def back_up(self):
        self.archive = backup.backup(self.home), deepcopy(self.said)

    @precondition(lambda self: self.archive)
    @rule()
    def restore(self):
        self.memory.close()
        assert backup.restore(self.home, self.archive[0], force=True).found.damage == []
        self.said = {name: list(said) for name, said in self.archive[1].items() if name not in self.forgotten}
        self.open()

    @precondition(lambda self: self.said)
    @rule(data=st.data())
    def forget(self, data):
        name = data.draw(st.sampled_from(sorted(self.said)))
        forgetting.forget(projector(self.home), Families(Log(self.home)), [name])
        del self.said[name]
        self.forgotten.add(name)
        self.names = {slot: own + "+" * (own == name) for slot, own in self.names.items()}

    @invariant()
    def holds_what_was_said_once(self):
        log = Log(self.home)
        assert {name: texts(self.home, name) for name in log.sessions()} == self.said
        assert examine(log).damage == []

    def teardown(self):
        self.memory.close()
        assert_sound(self.home)
        shutil.rmtree(self.folder)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_any_order_of_operations(tmp_path):
    run_state_machine_as_test(
        lambda: Store(tmp_path),
        settings=settings(max_examples=6, stateful_step_count=25, phases=[Phase.generate]),
    )
