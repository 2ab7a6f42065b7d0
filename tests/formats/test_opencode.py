import json
import sqlite3
from contextlib import closing

import pytest

from evolve.events import Opaque
from tests.support.recordings import (
    FIRST_CALLS,
    LESSONS,
    RECORDED,
    blocks,
    boundaries,
    calls_of,
    counts,
    images,
    opencode,
    opencode_export,
    opencode_shell,
    signatures,
    typed,
)
from tests.support.transcripts import T0, asides, messages, read, text, texts, write

TYPED = [
    *("Set things up", "No, always indent with spaces in this repo", "Say seen @config.txt", "Delegate it"),
    *("Say better", "Wait a bit", "Fail now", "Say bye"),
]
STAGES = (RECORDED / "opencode-1.19.sql").read_text().split("\n-- ")
"""The database before `/undo`, after it, while a command runs, and at the end."""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "user/.local/share/opencode"


def run(folder, script):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database:
        database.executescript(script if script.startswith(("--", "update", "insert")) else f"-- {script}")


def as_database(folder):
    for stage in STAGES:
        run(folder, stage)


def as_files(folder):
    for line in (RECORDED / "opencode-1.1-storage.jsonl").read_text().splitlines():
        name, value = json.loads(line)
        write(folder / "storage" / name, json.dumps(value, indent=2))


def family(log):
    """The events of the original, the fork and the subagent."""
    found = {
        events[0].relation: (session, events) for session in log.sessions() if (events := log.read(session))
    }
    assert len(found) == len(list(log.sessions()))
    return found[None], found["fork"], found["subagent"]


@pytest.mark.parametrize("store", [as_database, as_files])
def test_a_recording_is_found_and_read_whole(cli, log, folder, store):
    store(folder)
    assert cli.json("import")["problems"] == []
    (session, events), (_, fork), (_, subagent) = family(log)
    assert typed(events) == TYPED and events[0].cwd == "/shop"
    assert calls_of(cli, session)[:7] == FIRST_CALLS
    assert cli.sql("select text from experiences order by 1") == LESSONS
    assert counts(events)[0] == (6210, 20, 1000)
    assert images(events) == ["data:image/png;base64,"] * 2
    assert signatures(events)[0].startswith("sig") and messages(events)[1].thinking == "One step at a time."
    assert boundaries(events) == ["interrupt", "compaction"]
    assert [aside.text for aside in asides(events)] == ["The model is unwell.", "The shop was set up."]
    assert (fork[0].parent_id, typed(fork)) == (session, ["Say forked"])
    assert (subagent[0].parent_id, typed(subagent), texts(subagent)[0]) == (session, [], "Count the files.")
    assert cli.json("import")["events"] == cli.json("import", folder)["events"] == 0


def test_a_database_imported_as_it_changes_agrees_with_the_export_and_keeps_what_was_undone(cli, log, folder):
    latest = []
    for stage in STAGES:
        run(folder, stage)
        cli("import")
        (_, events), *_ = family(log)
        latest.append(typed(events)[-1])
    assert latest == ["Say mistake", "Delegate it", "Wait a bit", "Say bye"]
    export = RECORDED / "opencode-1.19-export.json"
    assert messages(events) == messages(read(folder / "export.json", export.read_text()).events)
    assert "Mistake." in [getattr(event, "text", "") for event in events]
    assert cli.json("import", export)["events"] == 0


def test_what_is_redone_is_in_the_context_again(add, log):
    said = [opencode(n, ("user", "assistant")[n % 2], text(f"Words {n}")) for n in range(5)]
    add([opencode_export(*said[:4], revert={"messageID": "msg_2"}, time={"updated": T0 + 3500})])
    assert texts(log.read("opencode:ses_s")) == ["Words 0", "Words 1"]
    add([opencode_export(*said)])
    assert texts(log.read("opencode:ses_s")) == [f"Words {n}" for n in range(5)]


def test_a_reply_in_progress_is_stored_as_it_settles(add, log):
    ask, queued, call = (
        opencode(0, "user", text("List")),
        opencode(2, "user", text("And then")),
        opencode_shell("ls", "a", 0),
    )
    started = call | {"state": {"status": "running", "input": {"command": "ls"}}}
    add([opencode_export(ask, opencode(1, "assistant", started, text("Look"), running=True), queued)])
    assert texts(log.read("opencode:ses_s")) == ["List", "", "And then"]
    reminded = opencode(0, "user", text("List"), text("Plan first.") | {"synthetic": True})
    done = opencode(1, "assistant", call, text("Looking.")), queued, opencode(3, "assistant", text("Done."))
    assert add([opencode_export(reminded, *done)]).grown == 1
    assert texts(log.read("opencode:ses_s")) == [
        "List",
        "Plan first.",
        "",
        "Looking.",
        "a",
        "And then",
        "Done.",
    ]


def test_a_reply_that_a_crash_cut_short_is_kept_once_the_session_goes_on(tmp_path):
    said = (
        opencode(0, "user", text("Hi")),
        opencode(1, "assistant", text("Hel"), running=True),
        opencode(2, "assistant", text("Hello")),
    )
    assert texts(read(tmp_path / "s", [opencode_export(*said)]).events) == ["Hi", "Hel", "Hello"]


def test_each_providers_signature_and_an_unknown_part_are_kept(tmp_path):
    details = {"openrouter": {"reasoning_details": [{"type": "reasoning.encrypted", "data": "b"}]}}
    reply = opencode(
        1,
        "assistant",
        {
            "type": "reasoning",
            "text": "",
            "metadata": {"openai": {"itemId": "r", "reasoningEncryptedContent": "a"}},
        },
        {"type": "reasoning", "text": "Hm.", "metadata": details},
        opencode_shell("ls", "", 0) | {"metadata": {"google": {"thoughtSignature": "c"}}},
        {"type": "song", "tune": "la"},
    )
    events = read(tmp_path / "s", [opencode_export(reply)]).events
    assert signatures(events) == ["a", "b", "c"]
    assert blocks(Opaque, events) == [Opaque({"type": "song", "tune": "la"})]


@pytest.mark.parametrize(
    ("more", "output"), [({"total": 130}, 30), ({"total": 120}, 20), ({}, 20), ({"reasoning": 50}, 70)]
)
def test_reasoning_is_counted_once_in_each_step(tmp_path, more, output):
    finish = {
        "type": "step-finish",
        "tokens": {"input": 60, "output": 20, "reasoning": 10, "cache": {"read": 40}} | more,
    }
    reply = opencode(
        1, "assistant", opencode_shell("ls", "", 0), finish, text("Done."), finish, {"type": "patch"}
    )
    assert counts(read(tmp_path / "s", [opencode_export(reply)]).events) == [(100, output, 40)] * 2


@pytest.mark.parametrize(
    ("session", "message", "part"),
    [
        ("storage/session/p", "storage/message/ses_s", "storage/part"),
        (
            "project/p/storage/session/info",
            "project/p/storage/session/message/ses_s",
            "project/p/storage/session/part/ses_s",
        ),
    ],
)
def test_files_are_read_in_order_of_time_and_again_when_only_a_message_is_new(
    cli, log, folder, session, message, part
):
    write(folder / session / "ses_s.json", [opencode_export()["info"]])
    for said in (opencode(9, "user", text("Hi")), opencode(10, "assistant", text("Hello"))):
        id = said["info"]["id"]
        write(folder / message / f"{id}.json", [said["info"]])
        write(folder / part / id / "prt_0.json", said["parts"])
        assert cli.json("import")["events"]
    assert texts(log.read("opencode:ses_s")) == ["Hi", "Hello"]


def test_a_damaged_row_is_named_and_loses_only_itself(cli, log, folder):
    as_database(folder)
    run(folder, """update part set data = '{"type' where data like '%Say better%'""")
    (problem,) = cli.json("import")["problems"]
    assert "row prt_" in problem
    assert typed(family(log)[0][1]) == [words for words in TYPED if words != "Say better"]
    cli("import", RECORDED / "opencode-1.19-export.json")
    assert typed(family(log)[0][1]) == TYPED


def test_credentials_stay_out_of_the_log(cli, log, folder, home):
    as_database(folder)
    run(
        folder,
        "insert into credential (id, label, value, time_created, time_updated) values (1, 'a', 'sk-1', 1, 1)",
    )
    write(folder / "auth.json", [{"role": "user", "content": "sk-1"}])
    assert cli.json("import", folder)["sessions"] == 3
    stored = repr([log.read(session) for session in log.sessions()])
    assert "sk-1" not in stored and "127.0.0.1" not in stored
