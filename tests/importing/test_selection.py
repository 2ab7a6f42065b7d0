"""Which files and sessions an import reads."""

import json
from itertools import permutations

import pytest

from evolve.events import Usage
from evolve.importing.ingest import import_paths
from evolve.importing.reader import Reader
from evolve.log.log import Log
from tests.support.durability import flip
from tests.support.erasure import everything
from tests.support.transcripts import claude_chat, claw_chat, only, texts, write


@pytest.mark.parametrize("patterns", [["openclaw:private"], ["**"]])
def test_a_plain_import_skips_what_the_plugin_excludes(cli, home, tmp_path, patterns):
    state, config = tmp_path / "user/.openclaw", {"ignoreSessionPatterns": patterns}
    write(state / "agents/main/sessions/private.jsonl", claw_chat("private", "Hello"))
    write(tmp_path / "user/.claude/projects/shop/s.jsonl", claude_chat("s", "Hello"))
    (state / "openclaw.json").write_text(json.dumps({"plugins": {"entries": {"evolve": {"config": config}}}}))
    assert cli.json("import")["ignored"] == 1 and list(everything(home)) == ["claude-code:s"]


def test_an_unchanged_file_is_read_again_only_when_the_log_has_lost_some_of_it(
    cli, log, tmp_path, monkeypatch
):
    read, reads = Reader.read, []
    monkeypatch.setattr(
        Reader, "read", lambda self, path, **rest: reads.append(path) or read(self, path, **rest)
    )
    path = write(tmp_path / "s.jsonl", claude_chat("s", "one", "two", "three", "four"))
    assert [cli.json("import", path)["unchanged"] for _ in range(2)] == [0, 1] and len(reads) == 1
    flip(log.stream("claude-code:s").path, b'two"}')
    cli("doctor", "--repair")
    assert cli.json("import", path)["events"] == 1


def test_forks_of_forks_and_rewinds_store_history_and_usage_once_in_any_order(tmp_path):
    def chat(name, parent, said):
        records = claw_chat(name, *said, parentSession=parent and f"/a/{parent}.jsonl")
        for record in records[2::2]:
            record["message"]["usage"] = {"input": 5}
        return write(tmp_path / f"{name}.jsonl", records)

    family = (
        chat("a", None, "abcd"),
        chat("b", "a", "abcdef"),
        chat("c", "b", "abcdefgh"),
        chat("r", None, "abxy"),
    )
    for number, order in enumerate(permutations(family)):
        log = Log(tmp_path / str(number))
        for path in (*order, *order):
            import_paths(log, [path])
        stored = everything(log.home).values()
        assert sorted(text for events in stored for text in texts(events)) == list("abcdefghxy"), order
        assert sum(len(only(Usage, events)) for events in stored) == 5
