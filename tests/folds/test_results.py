import json

import pytest

import evolve
from evolve.events import Message, Text
from evolve.folds.actions import Action, action_of
from evolve.folds.results import outcome
from tests.support.chats import shell, step, user
from tests.support.living import play
from tests.support.missed import REJECTED

FRAME = "Chunk ID: 1a\nWall time: 0.1 seconds\n"
PATCH = (
    "*** Begin Patch\n*** Update File: a.py\n@@\n same\n-old\n+new\n*** Add File: b.py\n+more\n*** End Patch"
)


@pytest.mark.parametrize(
    ("text", "flag", "expected"),
    [
        ("boom\n[exit code: 2]", False, (True, 2)),
        ("boom\n\n(Command exited with code 2)", False, (True, 2)),
        ("Exit code 127\nnot found", True, (True, 127)),
        (f"{FRAME}Process exited with code 1\nOutput:\n", None, (True, 1)),
        (f"{FRAME}Process exited with code 0\nOutput:\n[exit code: 9]", None, (False, 0)),
        (
            f"{FRAME}Process running with session ID 7\nOutput:\nProcess exited with code 1",
            None,
            (False, None),
        ),
        ('{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.1}}', None, (True, 1)),
        ("the log says\n[exit code: 3]\nand goes on", None, (False, None)),
        ("Error: no such flight", None, (True, None)),
        ("Error: is how this output begins", False, (False, None)),
        ('{"stdout": "", "stderr": "boom", "exit_code": 1}', None, (True, 1)),
        ('{"returncode": 0, "jobs": [{"exit_code": 3}]}', None, (False, 0)),
        ('{"exit_code": 1}', False, (False, None)),
        ("Command failed with exit code 4: make lint\nboom", None, (True, 4)),
        ("boom\nexit status 2", None, (True, 2)),
        ("boom\nexit status 2", False, (False, None)),
        ("Command 'make' returned non-zero exit status 2.", None, (True, 2)),
        ("Errors are values", None, (False, None)),
        ("File does not exist. Note: your current working directory is /a.", None, (True, None)),
    ],
)
def test_a_failure_is_read_where_a_host_writes_it(text, flag, expected):
    result = Message(id="r", role="tool", origin="tool", blocks=(Text(text),), is_error=flag)
    assert outcome(result, Action("shell", "cat log")) == expected


def test_an_error_behind_a_pipe_is_a_failure_in_the_tables_the_summaries_and_the_lessons(cli):
    with evolve.open() as memory, memory.session("s", budget=3000) as session:
        play(
            session, user("Build it."), shell("npm run build 2>&1 | tail", 'npm ERR! Missing script: "build"')
        )
        play(session, shell("grep -r ERR logs | tail", "npm ERR! from last week"), shell("make build"))
        filler = [" ".join(f"w{n}x{k}" for k in range(200)) for n in range(12)]
        shown = play(session, [shell(f"cat part{n}.txt", text) for n, text in enumerate(filler)])
    assert cli.sql("select command from tool_calls where is_error") == [("npm run build 2>&1 | tail",)]
    assert "Failed when last tried:\n- npm run build 2>&1 | tail -> failed: npm ERR!" in shown
    assert cli.sql("select 1 from experiences where text like '`npm run build` fails here%'")


@pytest.mark.parametrize(
    ("action", "text", "failed"),
    [
        (Action("other"), "Done. I fixed this:\nValueError: bad input\nAll tests pass.", False),
        (Action("other"), "ValueError: bad input", True),
        (Action("shell", "pytest"), "Exit code: 0\nValueError: logged by a test\n5 passed", False),
        (Action("shell", "pytest | tail"), "Exit code: 0\nValueError: bad input\n1 failed", True),
    ],
)
def test_an_error_in_the_text_counts_only_where_no_status_could_tell_of_it(action, text, failed):
    assert outcome(Message(id="r", role="tool", origin="tool", blocks=(Text(text),)), action)[0] == failed


def test_a_file_that_ends_like_a_failed_command_is_no_failure():
    result = Message(id="r", role="tool", origin="tool", blocks=(Text("old log\n[exit code: 1]"),))
    assert outcome(result, Action("read")) == (False, None)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("shell", {"command": ["bash", "-lc", "ls -a"]}, Action("shell", "ls -a")),
        ("exec_command", {"cmd": "ls"}, Action("shell", "ls")),
        ("Read", {"file_path": "a.py"}, Action("read", paths=("a.py",))),
        (
            "edit",
            {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]},
            Action("edit", "", ("a",), "x", ("y",)),
        ),
        ("apply_patch", PATCH, Action("edit", "", ("a.py", "b.py"), "same\nold", ("same\nnew", "more"))),
        ("mcp__evolve__lcm_grep", {"pattern": "x"}, Action("recall")),
        ("process_refund", {"order": 7}, Action("other")),
        ("run_report", {"name": "sales"}, Action("other")),
        ("execute_sql", {"query": "select 1"}, Action("other")),
        ("run_script", {"script": "npm test"}, Action("shell", "npm test")),
        ("run_in_sandbox", {"command": "ls"}, Action("shell", "ls")),
        ("write_stdin", {"session_id": 7}, Action("shell")),
        ("book_flight", "not json", Action("other")),
    ],
)
def test_calls_mean_the_same_on_every_host(tool, arguments, expected):
    assert action_of(tool, arguments if isinstance(arguments, str) else json.dumps(arguments)) == expected


@pytest.mark.parametrize(
    "note",
    [
        f"{REJECTED}Wait for the review.",
        "<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>",
        "Building 3 of 9\n\nCommand aborted",
    ],
)
def test_a_call_that_was_stopped_leaves_what_was_known_of_its_command(note):
    stopped = [step("bash", note, command=command) for command in ("make check", "make deploy")]
    filler = [shell(f"cat part{n}.txt", " ".join(f"w{n}x{k}" for k in range(200))) for n in range(12)]
    with evolve.open() as memory, memory.session("s", budget=3000) as session:
        shown = play(session, user("Ship it."), shell("make check", "error: no disk", 2), stopped, filler)
    assert "Failed when last tried:\n- make check -> exit 2: error: no disk" in shown
    assert "make deploy" not in shown


def piped(output, command="make check 2>&1 | tail"):
    result = Message(id="r", role="tool", origin="tool", blocks=(Text(f"Started\n{output}"),), exit_code=0)
    return outcome(result, Action("shell", command))[0]


@pytest.mark.parametrize(
    "output",
    [
        "Tests:       2 failed, 30 passed, 32 total\nTime: 2 s",
        "      Tests  \x1b[31m1 failed\x1b[0m | 8 passed (9)",
        "===== 39 passed, 1 error in 2.0s =====",
        "  8 passing (2s)\n  1 failing",
        "10 examples, 2 failures",
        "test result: FAILED. 9 passed; 1 failed",
        "✖ 1 problem (1 error, 0 warnings)",
        "Found 2 errors in 1 file",
        "[INFO] BUILD FAILURE\n[INFO] Total time: 4 s",
        "CONFLICT (content): Merge conflict in a.py",
        "./main.go:12:2: undefined: total",
        "bash: line 1:  412 Segmentation fault      ./shop",
        "Aborted (core dumped)",
        "Command timed out after 120 seconds",
    ],
)
def test_a_tools_own_verdict_tells_what_a_pipe_hid(output):
    assert piped(output)
    assert not piped(output, "make check") and not piped(output, "cat build.log | tail")


@pytest.mark.parametrize(
    "output",
    [
        "Tests:       0 failed, 30 passed, 30 total",
        "test result: ok. 10 passed; 0 failed",
        "10 examples, 0 failures",
        "39 passed, 2 xfailed in 2.0s",
        "✖ 3 problems (0 errors, 3 warnings)",
        "Found 2 errors (2 fixed, 0 remaining).",
        "[main 9fceb02] Retry 2 failed, 1 stuck",
        "3 failed jobs were queued again",
        "9fceb02 Fix a Segmentation fault in the parser",
        "./main.go:12:6: can inline total",
        "a.py:3:1: warning: line too long",
    ],
)
def test_a_pass_may_speak_of_failure(output):
    assert not piped(output)
