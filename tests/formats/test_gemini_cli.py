import json
import re
import shutil

import pytest

from evolve.events import Thinking
from evolve.folds.actions import action_of
from evolve.folds.results import outcome, unframed
from evolve.formats import content
from evolve.formats.transcripts.gemini_cli import project_hash
from evolve.importing.reader import transcripts
from tests.support.recordings import (
    FIRST_CALLS,
    LESSONS,
    RECORDED,
    blocks,
    boundaries,
    calls_of,
    counts,
    gemini,
    gemini_shell,
    images,
    signatures,
    typed,
)
from tests.support.transcripts import asides, lines, messages, read, texts, write

HEADER = {"sessionId": "s", "projectHash": project_hash("/my shop")}
OPENING = [
    "Set things up",
    "No, always indent with spaces in this repo",
    "Say seen @config.txt @dot.png please",
]
MIDDLE = ["Say better", "Wait a bit", "Fail now", "Say again"]
JOURNALS = ["0.47", "0.72"]


def chat_of(release):
    return min((RECORDED / f"gemini-cli-{release}/chats").glob("session-*"))


def recorded(release):
    problems = []
    (transcript,) = transcripts([chat_of(release)], problems.append)
    assert problems == []
    return transcript


def parts(*said):
    return [{"text": words} for words in said]


@pytest.mark.parametrize("release", ["0.20", *JOURNALS])
def test_a_recording_is_found_and_teaches_its_lessons(cli, tmp_path, release):
    shutil.copytree(RECORDED / f"gemini-cli-{release}", tmp_path / "user/.gemini/tmp/shop")
    assert cli.json("import")["problems"] == []
    transcript = recorded(release)
    assert calls_of(cli, transcript.session_id)[:7] == FIRST_CALLS
    assert cli.sql("select text from experiences order by 1") == LESSONS
    assert transcript.start.cwd == "/shop"
    assert counts(transcript.events)[0] == (5010 if release == "0.72" else 5020, 25, 1000)
    assert images(transcript.events)[0] == "data:image/png;base64,"
    assert blocks(Thinking, transcript.events)[0].text == "**Planning**\nOne step at a time."
    assert cli.json("import")["events"] == 0


@pytest.mark.parametrize("release", JOURNALS)
def test_a_journal_has_each_thing_once_through_a_rewind_a_compaction_and_a_resume(release):
    events = recorded(release).events
    assert typed(events) == [*OPENING, "Delegate it", *MIDDLE, "Say bye", "Say resumed"]
    assert "Mistake." not in texts(events) and "Mistake." in [getattr(e, "text", "") for e in events]
    assert boundaries(events) == ["rewind", "interrupt", "compaction"]
    assert sum("<state_snapshot>" in aside.text for aside in asides(events)) == 1
    said = messages(events)
    assert [c.call_id for m in said for c in m.calls] == [m.call_id for m in said if m.role == "tool"]
    written = set(re.findall(r'"thoughtSignature":"(sig\w+)"', chat_of(release).read_text()))
    assert written and sorted(signatures(events)) == sorted(written)


def test_an_early_chat_goes_on_in_a_second_file(cli, log):
    cli("import", RECORDED / "gemini-cli-0.20")
    assert [typed(log.read(s)) for s in sorted(log.sessions())] == [
        [*OPENING, *MIDDLE],
        ["Say bye", "Say resumed"],
    ]


@pytest.mark.parametrize("release", JOURNALS)
def test_a_subagent_knows_its_parent_and_has_no_human(release):
    found = transcripts([RECORDED / f"gemini-cli-{release}"], lambda _: None)
    parent, child = found
    assert (child.start.relation, child.start.parent_id) == ("subagent", parent.session_id)
    assert (texts(child.events)[0], typed(child.events), child.start.cwd) == ("Count the files.", [], "/shop")


@pytest.mark.parametrize("release", JOURNALS)
def test_importing_after_every_line_gives_what_one_import_does(add, log, release):
    written, whole = chat_of(release).read_text().splitlines(keepends=True), recorded(release)
    for count in range(1, len(written) + 1):
        if not written[count - 1].startswith('{"$set":{"lastUpdated"'):
            assert not add("".join(written[:count])).renamed
    add("".join(written))
    assert log.read(whole.session_id)[1:] == whole.events[1:]


def test_a_document_that_is_rewritten_in_place_adds_only_its_tail(add, log):
    def document(*said):
        return json.dumps(HEADER | {"messages": said}, indent=2)

    ask, first, second = (
        gemini("u", "user", "List"),
        gemini_shell("a", "ls", "one"),
        gemini_shell("b", "ls -a", "two"),
    )
    add(document(ask, gemini("g", "gemini", "Looking.", toolCalls=[first])), "s.json")
    masked = gemini_shell("a", "ls", "<tool_output_masked>")
    grown = ask, gemini("g", "gemini", "Looking.", toolCalls=[masked, second])
    assert add(document(*grown, gemini("u2", "user", "Oops", 1)), "s.json").grown == 1
    assert add([HEADER, *grown, gemini("u3", "user", "Thanks", 2)], "s.jsonl").events == 1
    assert list(filter(None, texts(log.read("gemini-cli:s")))) == ["List", "Looking.", "one", "two", "Thanks"]


def test_a_history_that_is_written_again_under_new_ids_is_not_doubled_and_can_be_rewound(tmp_path):
    said = [
        ("user", "Start"),
        ("gemini", "One."),
        ("user", "go on"),
        ("gemini", "Two."),
        ("user", "go on"),
        ("gemini", "Three."),
    ]
    records = [HEADER, *(gemini(f"m{n}", kind, words) for n, (kind, words) in enumerate(said))]
    records += [gemini(f"c{n}", kind, parts(words)) for n, (kind, words) in enumerate(said)]
    records += [{"$patch": {"removeIds": [f"m{n}" for n in range(6)]}}]
    assert texts(read(tmp_path / "s", records).events) == [words for _, words in said]
    records += [{"$rewindTo": "c4"}, gemini("m6", "user", "Start"), gemini("m7", "gemini", "Again.")]
    assert texts(read(tmp_path / "s", records).events) == [
        "Start",
        "One.",
        "go on",
        "Two.",
        "Start",
        "Again.",
    ]


@pytest.mark.parametrize(
    ("sent", "shown", "human"),
    [
        (["Fix it", "<hook_context>Be brief</hook_context>"], None, ["Fix it"]),
        (["<hook_context>Be brief</hook_context>\n\nFix it"], None, ["Fix it"]),
        (["Always review the diff."], ["/review"], []),
        (
            ["See @src/a.py", "\n--- Content from referenced files ---", "Never do x"],
            ["See @a.py"],
            ["See @a.py"],
        ),
        (["User steering update:\n<user_input>\nUse pnpm\n</user_input>\nAdapt."], None, ["Use pnpm"]),
        (["System: Potential loop detected. Step back."], None, []),
        (["Here is the user's editor context as a JSON object."], None, []),
        (["What is a <state_snapshot>?"], None, ["What is a <state_snapshot>?"]),
    ],
)
def test_only_what_was_typed_is_human(tmp_path, sent, shown, human):
    prompt = gemini("u", "user", parts(*sent), displayContent=shown and parts(*shown))
    events = read(
        tmp_path / "s", [HEADER, gemini("a", "user", "Hi"), prompt, gemini("g", "gemini", "OK")]
    ).events
    assert typed(events)[1:] == human
    assert all(words in "".join(texts(events)) for words in sent)


def test_the_project_is_found_by_its_hash_or_beside_the_chats(tmp_path):
    def cwd(folder, words="Hi"):
        return read(tmp_path / "tmp" / folder / "chats/s", [HEADER, gemini("u", "user", words)]).start.cwd

    assert cwd("a") is None and cwd("a", "Read /etc/hosts") is None
    assert cwd("a", "Read /my shop/src/a.py") == "/my shop"
    write(tmp_path / "tmp/b/.project_root", "/my shop")
    write(tmp_path / "projects.json", [{"projects": {"/other": "other", "/my shop": "b"}}])
    assert cwd("b") == cwd(HEADER["projectHash"]) == "/my shop"


def test_a_damaged_line_loses_only_itself_until_a_whole_copy_comes(add, log):
    records = [HEADER, *(gemini(f"m{n}", ("user", "gemini")[n % 2], f"Words {n}", n) for n in range(4))]
    report = add(lines(records[:3]) + '{"id": "m2", "ty\n{"$new": 1}\n' + lines(records[4:]))
    assert [problem.line for problem in report.problems] == [4, 5]
    assert add(records).grown == 1
    assert texts(log.read("gemini-cli:s")) == [f"Words {n}" for n in range(4)]


def test_its_home_may_be_moved_and_its_credentials_are_passed_over(cli, log, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "moved"))
    write(tmp_path / "moved/.gemini/tmp/shop/chats/session-s.jsonl", [HEADER, gemini("u", "user", "Hi")])
    write(tmp_path / "moved/.gemini/oauth_creds.json", [{"role": "user", "content": "a token"}])
    assert cli.json("import")["sessions"] == 1
    cli("import", tmp_path / "moved")
    assert list(log.sessions()) == ["gemini-cli:s"]


@pytest.mark.parametrize(
    ("text", "failed", "code"),
    [
        (
            "<untrusted_context>\nOutput: ok\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>",
            True,
            2,
        ),
        ("Output: ok\nExit Code: 2\nProcess Group PGID: 7\n\n<hook_context>Hm</hook_context>", True, 2),
        ("Output too large.\n…\nok\nExit Code: 2\nProcess Group PGID: 7", True, 2),
        ("Output: Exit Code: 2\nok\nProcess Group PGID: 7", False, 0),
        ("Output: ok\nSignal: 9\nProcess Group PGID: 7", False, None),
        (
            "Command: make | tail\nDirectory: (root)\nOutput: ok\nError: (none)\nExit Code: 0\n"
            "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7",
            False,
            0,
        ),
    ],
)
def test_a_commands_status_is_read_from_its_frame(text, failed, code):
    action = action_of("run_shell_command", '{"command": "make | tail"}')
    assert outcome(content.result("c", text, False), action) == (failed, code)
    assert unframed(text)[1].endswith("ok")


def test_each_releases_names_for_a_path_are_known():
    assert action_of("read_file", '{"absolute_path": "/a"}').paths == ("/a",)
    assert action_of("list_directory", '{"dir_path": "src"}').paths == ("src",)
