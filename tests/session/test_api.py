import re
import subprocess
import sys
from collections import OrderedDict
from datetime import date

import pytest

import evolve
from evolve.events import Message
from evolve.log.log import Log
from evolve.log.sealing import seal
from tests.support.chats import assistant, call, result, shell, system, user
from tests.support.contexts import assert_acceptable, ruler, summary_ids, text_of


@pytest.fixture
def memory():
    with evolve.open() as memory:
        yield memory


def work(session, turns, start=0, lines=20):
    for n in range(start, start + turns):
        output = "\n".join(f"check_{n}_{line} passed in module_{n}.py" for line in range(lines))
        for chat in (
            user(f"Please look at part {n} of the job"),
            *shell(f"run {n}", output),
            assistant("Done."),
        ):
            session.append(chat)
            if chat["role"] != "assistant":
                context = session.context()
    return context


def test_a_short_session_comes_back_as_it_went_in(memory, cli):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
    chats = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "name": "ada", "content": [{"type": "text", "text": "What is this?"}, image]},
        call("bash", "c1", command="ls") | {"reasoning_content": "I should look."},
        result("c1", ""),
        assistant("Nothing.\r\n"),
        user("yes"),
        user("yes"),
    ]
    with memory.session("fix-login", project="shop") as session:
        for chat in chats:
            session.append(chat)
        assert session.context() == chats
    assert cli.json("export", "fix-login") == chats
    assert cli.sql("select session_id, host, project, message_count from sessions") == [
        ("fix-login", "api", "shop", 7)
    ]


def test_changing_what_was_given_or_returned_changes_nothing(memory):
    session, chat = memory.session("s"), {"role": "user", "content": "hi", "tags": ["a"]}
    session.append(chat)
    chat["tags"].append("b")
    session.context()[0]["tags"].append("c")
    assert session.context() == [{"role": "user", "content": "hi", "tags": ["a"]}]


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ("hello", "a dict"),
        ({"content": "x"}, "role"),
        ({"role": "user", "content": 5}, "content"),
        ({"role": "user", "content": b"x"}, "bytes"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        ({"role": "tool", "content": "x", "tool_call_id": "a", "exit_code": "one"}, "exit_code"),
        ({"role": "assistant", "tool_calls": [{"id": "a"}]}, "function"),
    ],
)
def test_a_bad_message_is_refused_by_its_cause_and_the_session_goes_on(memory, chat, cause):
    session = memory.session("s")
    with pytest.raises(evolve.InvalidInput, match=cause):
        session.append(chat)
    session.append(user("fine"))
    assert session.context() == [user("fine")]


@pytest.mark.parametrize(("given", "cause"), [({"budget": 5}, "budget"), ({"bugdet": 900}, "mean budget")])
def test_a_bad_setting_is_refused(memory, given, cause):
    with pytest.raises(evolve.InvalidInput, match=cause):
        memory.session("s", **given)


def test_a_lone_surrogate_loses_only_itself(memory):
    session = memory.session("s")
    session.append(user("before \ud83d after"))
    assert session.context() == [user("before \ufffd after")]


@pytest.mark.parametrize("value", [b"bytes", date(2026, 1, 1), {"a set"}])
def test_what_is_not_json_is_refused_and_not_converted(memory, value):
    with pytest.raises(evolve.InvalidInput, match="not JSON data"):
        memory.session("s").append(user("hello") | {"extra": value})


def test_an_ordered_dict_keeps_its_order(memory):
    extra = OrderedDict(a=1, b=2)
    extra.move_to_end("a")
    session = memory.session("s")
    session.append(user("hello") | {"extra": extra})
    assert list(session.context()[0]["extra"]) == ["b", "a"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("in_child", ["pass", "search()"])
def test_a_program_can_fork_after_a_search(home, in_child):
    program = f"""
import os, sys, evolve
def search():
    with evolve.open() as memory, memory.session("s") as session:
        session.append({user("A walrus.")})
        assert "A walrus." in session.call("lcm_grep", dict(pattern="walrus"))
search()
if not os.fork():
    {in_child}
    sys.exit(0)
assert os.wait()[1] == 0
search()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_looking_at_a_session_stores_nothing(memory, home):
    with memory.session("s") as session:
        assert session.context() == []
    assert Log(home).sessions() == {}


def test_the_project_is_the_repository_with_its_worktrees(memory, tmp_path, monkeypatch, cli):
    repository = tmp_path / "shop"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-C", repository]
    (repository / "src").mkdir(parents=True)
    for command in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", tmp_path / "side"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    for name, folder in (("a", repository / "src"), ("b", tmp_path / "side")):
        monkeypatch.chdir(folder)
        memory.session(name).append(user("hi"))
    assert cli.sql("select distinct project from sessions") == [(str(repository),)]


@pytest.mark.parametrize("snapshot", ["kept", "deleted", "damaged"])
@pytest.mark.parametrize("sealed", [False, True])
def test_a_resumed_session_has_the_same_context(home, snapshot, sealed):
    with evolve.open() as memory, memory.session("s", budget=3000) as session:
        work(session, 30)
        before = session.context()
    assert summary_ids(before)
    (path,) = (home / "projections" / "snapshots").iterdir()
    if snapshot == "deleted":
        path.unlink()
    elif snapshot == "damaged":
        path.write_bytes(path.read_bytes().replace(b"part 29", b"part 99"))
    if sealed:
        seal(Log(home))
    with evolve.open() as memory:
        assert memory.session("s", budget=3000).context() == before


def test_resuming_from_a_snapshot_reads_only_the_tail_of_the_log(home):
    with evolve.open() as memory, memory.session("s", budget=3000) as session:
        before = [*work(session, 30), assistant("Done.")]
    path = Log(home).stream("s").path
    path.write_bytes(path.read_bytes().replace(b"part 0 ", b"PART 0 ", 1))  # noticed only if it is read
    with evolve.open() as memory:
        assert memory.session("s", budget=3000).context() == before


def test_a_snapshot_from_another_history_is_thrown_away(home):
    with evolve.open() as memory, memory.session("s") as session:
        session.append(user("first life"))
    Log(home).stream("s").path.unlink()
    with evolve.open() as memory, memory.session("s") as session:
        session.append(user("second life"))
        assert session.context() == [user("second life")]


def test_resuming_with_a_smaller_budget_fits_it(memory):
    with memory.session("s", budget=8000) as session:
        work(session, 80)
    assert_acceptable(memory.session("s", budget=600).context(), 600)


def test_two_handles_on_one_session_see_each_other(memory):
    first, second = memory.session("s"), memory.session("s")
    for handle, text in ((first, "a"), (second, "b"), (first, "c")):
        handle.append(user(text))
    assert first.context() == second.context() == [user("a"), user("b"), user("c")]


def test_leaving_the_block_ends_the_task(memory, cli):
    for text in ("one", "two"):
        with memory.session("s") as session:
            session.append(user(text))
    with pytest.raises(evolve.InvalidInput, match="closed"):
        session.append(user("three"))
    assert cli.sql("select text, task from messages order by seq") == [("one", 0), ("two", 1)]


def test_what_was_flushed_survives_a_kill(home):
    script = "import evolve, os; s = evolve.open().session('s'); s.append({'role': 'user', 'content': 'x'})"
    subprocess.run([sys.executable, "-c", f"{script}; s.flush(); os.kill(os.getpid(), 9)"], check=False)
    assert [event.text for event in Log(home).read("s") if isinstance(event, Message)] == ["x"]


def test_recording_and_assembling_load_no_heavy_library():
    script = """
import sys, evolve
session = evolve.open().session("s", budget=500)
for n in range(40):
    session.append({"role": "user", "content": f"message {n} " * 20})
    session.context()
print(*{"duckdb", "pyarrow", "polars", "httpx", "click"} & sys.modules.keys())
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
    )


def test_the_providers_count_corrects_the_budget(memory):
    session = memory.session("s", budget=8000)
    for n in range(120):
        session.append(user(f"{n} " + "0a9f3c " * 60))
        counted = 300 + 2 * int(ruler(session.context()))  # dense text, and the tool schemas
        assert counted <= 8000
        session.append(assistant("ok"), usage={"prompt_tokens": counted, "completion_tokens": 1})


def test_anthropics_usage_counts_its_cache(memory, cli):
    usage = {
        "input_tokens": 5,
        "cache_read_input_tokens": 90,
        "cache_creation_input_tokens": 10,
        "output_tokens": 3,
    }
    memory.session("s").append(assistant("hi"), usage=usage)
    assert cli.sql("select input_tokens, cache_read_tokens, output_tokens from usage") == [(105, 90, 3)]


def test_one_turn_of_300_000_tokens_fits_and_keeps_its_request(memory):
    session = memory.session("s", budget=32_000)
    session.append(system("You are careful."))
    session.append(user("Audit every module and report the unsafe ones."))
    for n in range(400):
        for chat in shell(f"audit {n}", "".join(f"module_{n} rule_{k} holds\n" for k in range(125))):
            session.append(chat)
        assert_acceptable(context := session.context(), 32_000)
    assert context[0] == system("You are careful.")
    assert "<lcm_user>Audit every module and report the unsafe ones.</lcm_user>" in text_of(context)
    assert "module_399 rule_124" in context[-1]["content"]


@pytest.mark.parametrize(
    "make", [user, assistant, system, lambda text: call("write", "c", path="a", content=text)]
)
def test_one_message_larger_than_the_budget_is_clipped_and_stays_whole_in_the_log(memory, make):
    session = memory.session("s", budget=2000)
    message_id = session.append(make("START " + "filler " * 9000 + "MIDDLE " + "filler " * 9000 + "END"))
    assert_acceptable(context := session.context(), 2000)
    assert all(part in text_of(context) for part in ("START", "END", message_id))
    assert message_id in session.call("lcm_grep", {"pattern": "MIDDLE"})


def test_a_system_prompt_above_the_threshold_stays_whole_and_compaction_settles(memory, home):
    session, prompt = memory.session("s", budget=4000, context_threshold=0.5), system("rule. " * 2000)
    session.append(prompt)
    assert work(session, 20)[0] == prompt
    assert_acceptable(session.context(), 4000)
    written = len(Log(home).read("s"))
    session.context()
    assert len(Log(home).read("s")) == written


def prompt(version, repeats):
    return system(f"Today is day {version}. " + "Follow the house rules. " * repeats)


@pytest.mark.parametrize("size", [250, 550, 800])
def test_the_latest_version_of_a_system_prompt_stays_and_old_ones_make_way(memory, size):
    session = memory.session("s", budget=8000)
    for version in range(8):
        session.append(prompt(version, size))
        context = work(session, 6, start=6 * version)
        assert prompt(version, size) in context
        assert_acceptable(context, 8000)
    assert prompt(0, size) not in context and "day 0" in session.call("lcm_grep", {"pattern": "day 0"})


def test_system_messages_that_look_alike_all_stay_while_there_is_room(memory):
    session, prompts = memory.session("s", budget=8000), [prompt(version, 25) for version in range(4)]
    for turn, chat in enumerate(prompts):
        session.append(chat)
        context = work(session, 12, start=12 * turn)
    assert summary_ids(context) and [m for m in context if m["role"] == "system"] == prompts


def test_after_a_reset_a_new_system_prompt_replaces_the_old(memory):
    session = memory.session("s")
    session.append(system("Be brief."))
    session.reset()
    assert session.context() == [system("Be brief.")]
    session.append(system("Be thorough."))
    session.append(system("Speak French."))
    assert session.context() == [system("Be thorough."), system("Speak French.")]


def test_a_long_request_stays_whole_through_its_own_turn(memory):
    session = memory.session("s", budget=32_000)
    request = "\n".join(
        f"{n}. Column {n} must be rendered in style {7 * n}, and sortable." for n in range(90)
    )
    session.append(user(request))
    for n in range(120):
        for chat in shell(f"make {n}", f"compiled unit {n} of the app\n" * 60):
            session.append(chat)
    assert summary_ids(context := session.context()) and request in text_of(context)


def test_the_overhead_of_a_short_prompt_is_not_taken_for_a_rate(memory):
    session = memory.session("s", budget=32_000)
    session.append(user("hi"))
    session.context()
    session.append(assistant("hello"), usage={"prompt_tokens": 3005})
    session.append(long := user("word " * 12_000))
    assert session.context()[-1] == long


def test_an_attachment_that_does_not_fit_leaves_its_id(memory):
    session = memory.session("s", budget=4000)
    parts = [{"type": "text", "text": "Read this"}, {"type": "file", "file": {"file_data": "A" * 99_000}}]
    name = session.append({"role": "user", "content": parts})
    assert f"attachment left out; it is in {name}" in text_of(session.context())


def test_signatures_and_outcomes_come_back(memory, cli):
    thought = {"type": "thinking", "thinking": "Try it.", "signature": "c2ln"}
    asked, answer = shell("make", "boom")
    session = memory.session("s")
    for chat in (user("Go"), asked | {"content": [thought]}, answer | {"is_error": True, "exit_code": 2}):
        session.append(chat)
    assert session.context()[1]["thinking_blocks"] == [thought] and session.context()[2] == answer
    exported = cli.json("export", "s")
    assert exported[1]["thinking_blocks"] == [thought]
    assert exported[2] == answer | {"is_error": True, "exit_code": 2}


def test_the_fresh_tail_is_honoured_also_through_lossless_claws_variable(monkeypatch):
    monkeypatch.setenv("LCM_FRESH_TAIL_COUNT", "14")
    with evolve.open() as memory:
        session, chats = memory.session("s", budget=8000), []
        while not summary_ids(context := session.context()):
            chats.append(user(f"{len(chats)} " + "word " * 120))
            session.append(chats[-1])
    assert context[-14:] == chats[-14:]
    assert chats[-15] not in context


@pytest.mark.parametrize("retained", [-1, 0, 1, 99])
def test_new_keeps_only_the_summaries_from_the_retained_depth_up(memory, retained):
    session = memory.session("s", budget=12_000, new_session_retain_depth=retained)
    session.append(system("Be brief."))
    for turn in range(100):  # much talk until summaries condense, then little
        if not re.search('depth="[1-8]"', text_of(session.context())):
            session.append(assistant(" ".join(f"Point {n} of part {turn} is settled." for n in range(60))))
        work(session, 1, start=turn, lines=65)
        if re.search('(?s)depth="[1-8]".*depth="0"', text_of(before := session.context())):
            break
    else:
        pytest.fail("no context had summaries of both depths")
    session.new()
    deep = [m for m in before if any(f'depth="{depth}"' in text_of([m]) for depth in range(retained, 9))]
    assert session.context() == (before if retained < 0 else [before[0], *deep])
    assert "check_1_3" in session.call("lcm_grep", {"pattern": r"check_1_3\b"})


def test_reset_starts_empty_and_asking_the_same_again_is_a_new_message(memory, cli):
    session = memory.session("s", budget=3000)
    work(session, 20)
    session.reset()
    assert session.context() == []
    session.append(again := user("Please look at part 19 of the job"))
    assert session.context() == [again]
    assert "check_0_3" in session.call("lcm_grep", {"pattern": "check_0_3"})
    assert cli.sql("select conversation from messages where text like '%part 19%' order by seq") == [
        (0,),
        (1,),
    ]


def test_ignored_and_stateless_sessions_store_nothing(home, monkeypatch):
    monkeypatch.setenv("LCM_IGNORE_SESSION_PATTERNS", "agent:*:cron:**")
    monkeypatch.setenv("LCM_STATELESS_SESSION_PATTERNS", "guest-*")
    with evolve.open(budget=1000) as memory:
        assert ruler(work(memory.session("agent:main:cron:daily:1", project="p"), 10)) > 1000
        work(memory.session("agent:main:x:cron:1", project="p"), 1, start=77)
        guest = memory.session("guest-1", project="p")
        assert ruler(work(guest, 10)) <= 1000
        assert "check_77_0" in guest.call("lcm_grep", {"pattern": "check_77_0", "allConversations": True})
    assert list(Log(home).sessions()) == ["agent:main:x:cron:1"]


@pytest.mark.parametrize("other", [{"project": "b"}, {"agent": "bob"}, {"project": "a", "agent": "bob"}])
def test_a_session_is_not_resumed_for_another_project_or_agent(memory, other):
    early = memory.session("main", **other)
    with memory.session("main", project="a", agent="alice") as session:
        session.append(user("the password is PLUM"))
    for attempt in (
        lambda: memory.session("main", **other),
        early.context,
        lambda: early.append(user("hello")),
        lambda: early.call("lcm_grep", {"pattern": "PLUM"}),
    ):
        with pytest.raises(evolve.InvalidInput, match=r"started with (project='a'|agent='alice')"):
            attempt()
    for same in ({}, {"project": "a"}, {"project": "a", "agent": "alice"}):
        assert memory.session("main", **same).context() == [user("the password is PLUM")]


@pytest.mark.parametrize("order", ["abab", "abba", "aabb", "baab"])
def test_two_handles_get_their_own_results_when_call_ids_repeat(memory, cli, order):
    handles = {name: memory.session("shared") for name in "ab"}
    steps = {name: [call("bash", "call_0", command=name), result("call_0", name)] for name in "ab"}
    handles["a"].append(user("go"))
    for name in order:
        handles[name].append(steps[name].pop(0))
    for session in (*handles.values(), memory.session("shared")):
        context = session.context()
        assert_acceptable(context, 1000)
        asked = {c["id"]: c["function"]["arguments"] for chat in context for c in chat.get("tool_calls", ())}
        answers = {chat["content"]: asked[chat["tool_call_id"]] for chat in context if chat["role"] == "tool"}
        assert answers == {name: f'{{"command": "{name}"}}' for name in "ab"}
    joined = "select command, text from tool_calls c join messages m on m.seq = result_seq order by 1"
    assert cli.sql(joined) == [("a", "a"), ("b", "b")]
