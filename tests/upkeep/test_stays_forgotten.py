"""What was forgotten comes back by no road, and takes nothing else with it."""

import json
from itertools import permutations

import pytest

from evolve.events import ERASED
from evolve.ids import digest
from tests.support.chats import assistant, shell, user
from tests.support.durability import flip
from tests.support.erasure import assert_sound, everything, holding
from tests.support.forgetting import SECRET, forget
from tests.support.living import task
from tests.support.transcripts import claude_chat, claw_chat, codex_chat, iso, plain_chat, texts, write

FORKS = {
    "claude-code": lambda id, parent, *said: [
        record
        | {"forkedFrom": parent and {"sessionId": parent}, "message": record["message"] | {"content": words}}
        for record, words in zip(claude_chat(id, *map(digest, said)), said, strict=True)
    ],
    "codex": lambda id, parent, *said: codex_chat(id, *said, start=ord(id), forked_from_id=parent),
    "openclaw": lambda id, parent, *said: claw_chat(id, *said, parentSession=parent and f"/a/{parent}.jsonl"),
}


def said(home):
    return sorted(text for events in everything(home).values() for text in texts(events) if text != ERASED)


def test_after_a_restore(cli, home, tmp_path):
    old, new, kept = (
        write(tmp_path / f"{n}.jsonl", claude_chat(n, f"{SECRET * (n != 'kept')} {n}"))
        for n in ("old", "new", "kept")
    )
    cli("import", old, kept)
    cli("backup", archive := tmp_path / "backup.zip")
    cli("import", new)
    forget(cli, "claude-code:old", "claude-code:new")
    assert cli.json("restore", archive, "--force")["forgotten"] == ["claude-code:old"]
    assert cli.json("import", old, new)["forgotten"] == 2
    assert list(everything(home)) == ["claude-code:kept"] and holding(home, SECRET) == set()


def test_in_the_backups_that_the_store_keeps(cli, home, tmp_path):
    task("private", user(SECRET))
    task("other", user("Hello"))
    archive = cli.json("backup")["file"]
    cli("restore", archive, "--force")
    (foreign := home / "backups" / "notes.txt").write_text("mine")
    report = forget(cli, "private")
    assert len(report["backups"]) == 2 and str(foreign) in report["unreached"][0]
    assert holding(home, SECRET) == set()
    cli("restore", archive, "--home", tmp_path / "restored")
    assert said(tmp_path / "restored") == ["Hello"]


@pytest.mark.parametrize("copies", ["sessions-*", "*sessions-*", "*"])
def test_after_a_tombstone_is_damaged(cli, home, tmp_path, copies):
    cli("import", path := write(tmp_path / "chat.jsonl", claw_chat("s", SECRET)))
    task("private", user("One"))
    forget(cli, "openclaw:s", "private")
    for stone in home.glob(f"log/tombstones/{copies}"):
        flip(stone, -3 % stone.stat().st_size)
    assert "sessions-" in cli("doctor", code=1).stdout
    for _ in range(2):
        task("private", user(SECRET))
        report = cli.json("import", path, write(tmp_path / "new.jsonl", claw_chat("new", "Hello")))
        assert report["forgotten"] == 1 and said(home) == ["Hello"]
        cli("doctor", "--repair")
    assert_sound(cli)


def test_after_an_earlier_line_is_deleted(cli, home, tmp_path):
    chats = [{"messages": plain_chat(words, "ok")} for words in ("first", SECRET, "third", "third")]
    cli("import", path := write(tmp_path / "chats.jsonl", chats))
    forget(cli, cli.sql(f"select session_id from messages where text = '{SECRET}'")[0][0])
    report = cli.json("import", write(path, chats[1:]))
    assert (report["forgotten"], report["events"]) == (1, 0)
    assert said(home) == ["first", "ok", "ok", "ok", "third", "third"]


@pytest.mark.parametrize("host", FORKS)
@pytest.mark.parametrize("order", list(permutations("pf")))
@pytest.mark.parametrize("gone", "pf")
def test_shared_history_is_the_originals_whichever_came_first(cli, home, tmp_path, host, order, gone):
    family = {"p": (None, SECRET, "noted", "original"), "f": ("p", SECRET, "noted", "forked")}
    paths = [write(tmp_path / f"{name}.jsonl", FORKS[host](name, *family[name])) for name in order]
    for path in paths:
        cli("import", path)
    forget(cli, f"{host}:{gone}")
    for _ in range(2):
        if gone == "p":
            assert said(home) == ["forked"] and holding(home, SECRET) == set()
        else:
            assert cli.sql("select text from messages order by seq") == [
                (words,) for words in family["p"][1:]
            ]
        cli("import", *paths)


LINE = {
    "a": (None, "opening", "noted", "original"),
    "b": ("a", "opening", "noted", "forked", "seen", "went on"),
    "c": ("b", "opening", "noted", "forked", "seen", SECRET),
}
"""A fork of a fork."""


@pytest.fixture(params=FORKS)
def line(request, tmp_path):
    return {n: write(tmp_path / f"{n}.jsonl", FORKS[request.param](n, *LINE[n])) for n in LINE}


def forget_fork(cli, home):
    (session,) = (name for name in everything(home) if name.endswith(":c"))
    forget(cli, session, "--home", home)


def test_ancestors_that_were_never_stored_come_whole(cli, home, line):
    cli("import", line["c"])
    forget_fork(cli, home)
    cli("import", line["a"])
    assert said(home) == sorted(LINE["a"][1:])
    cli("import", line["b"], line["c"])
    assert said(home) == sorted({*LINE["a"][1:], *LINE["b"][1:]})


@pytest.mark.parametrize("order", ["a", "abc", "cba", "bac"])
def test_a_store_that_forgot_a_lone_fork_erases_nothing_of_its_ancestors(cli, home, tmp_path, line, order):
    cli("import", line["c"], "--home", other := tmp_path / "other")
    forget_fork(cli, other)
    for name in order:
        cli("import", line[name])
    cli("import", other, "--yes")
    assert said(home) == sorted({words for name in order if name != "c" for words in LINE[name][1:]})


def test_a_forks_parent_does_not_bring_back_an_original_that_was_forgotten_later(cli, home, line):
    cli("import", line["c"])
    forget_fork(cli, home)
    cli("import", line["a"])
    forget(cli, *everything(home))
    cli("import", line["b"])
    assert said(home) == ["forked", "seen", "went on"]


def test_a_resumed_copy_of_a_forgotten_fork_is_not_taken_for_its_original(cli, home, tmp_path):
    cli("import", write(tmp_path / "c.jsonl", FORKS["claude-code"]("c", *LINE["c"])))
    forget_fork(cli, home)
    cli("import", write(tmp_path / "d.jsonl", FORKS["claude-code"]("d", None, *LINE["c"][1:], "resumed")))
    assert said(home) == ["resumed"]


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_each_of_a_resumed_line_keeps_its_own_part(cli, home, tmp_path, order):
    words = ["opening", "noted", SECRET, "seen", "last"]
    for name in order:
        rows = FORKS["claude-code"](name, None, *words[: 2 * "abc".index(name) + 2])
        cli("import", write(tmp_path / f"{name}.jsonl", rows))
    forget(cli, "claude-code:b")
    assert said(home) == ["last", "noted", "opening"]


def test_a_copy_that_names_no_parent_is_known_by_its_late_start(cli, home, tmp_path):
    def chat(name, start, *words):
        return write(
            tmp_path / f"{name}.jsonl", claw_chat(name, "opening", "noted", *words, timestamp=iso(start))
        )

    cli("import", chat("c", 60, SECRET, "seen", "more"))
    forget_fork(cli, home)
    cli("import", chat("d", 90, SECRET, "seen", "rewound"))
    assert said(home) == ["rewound"]
    cli("import", chat("a", 0, "original"))
    assert said(home) == ["noted", "opening", "original", "rewound"]


@pytest.mark.parametrize("kind", ["zip", "replaced", "damaged"])
def test_in_a_backup_that_an_earlier_forgetting_left(cli, home, tmp_path, kind):
    task("private", user(SECRET), assistant("Noted."))
    task("other", user("Hello"))
    archive = cli.json("backup", *([] if kind == "zip" else [tmp_path / "backup.zip"]))["file"]
    if kind == "replaced":
        cli("restore", archive, "--force")
    if kind == "damaged":
        flip(hot := next(home.glob("log/hot/private-*")), hot.stat().st_size - 10)
        cli("doctor", "--repair")
    (home / "backups").rename(tmp_path / "unreached")
    forget(cli, "private")
    (tmp_path / "unreached").rename(home / "backups")
    assert "still have 1 forgotten" in cli("doctor").stderr
    assert "--yes" in cli("forget", code=1).stderr and holding(home, SECRET)
    assert forget(cli)["backups"] and holding(home, SECRET) == set()
    assert cli("doctor").stderr == "" and said(home) == ["Hello"]


def test_a_session_that_has_lost_its_file_can_be_forgotten_after_the_repair_that_it_asks_for(cli, home):
    task("private", user(SECRET))
    cli("project")
    next(home.glob("log/hot/private-*")).unlink()
    cli("project", code=1)
    assert "--repair" in cli("forget", "private", "--yes", code=1).stderr
    cli("doctor", "--repair")
    forget(cli, "private")
    assert holding(home, SECRET) == set()


def test_an_export_in_another_session_goes_and_notes_that_name_an_id_stay(cli, home):
    task("private", user(SECRET), assistant("Noted."))
    (name,), *_ = cli.sql("select message_id from messages")
    exports = [cli("export", "private", "--format", form).stdout for form in ("markdown", "openai")]
    task(
        "reader",
        user("Look"),
        shell("evolve export private --format markdown", exports[0]),
        shell("evolve export private --format openai > out.json"),
        shell("cat /tmp/out.json", json.dumps(json.loads(exports[1]))),
        shell("cat NOTES.md", "A design note\n" * 200 + f"see {name}"),
    )
    forget(cli, "private")
    assert holding(home, SECRET) == holding(home / "log/hot", name) == set()
    assert sum(text.count("A design note") for text in said(home)) == 200
    assert_sound(cli)
