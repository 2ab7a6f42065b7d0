"""evolve in the real OpenClaw. Most of these share one gateway, each with sessions of its own."""

import json
import os
import re
import shutil
import signal
import time
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from evolve.hosts.install.plugin import COMMAND, FOLDER
from evolve.log.log import Log
from evolve.projections.views.explorer import context_of
from evolve.settings import Settings
from evolve.tokens import tokens
from tests.real_hosts.browser import browsing
from tests.real_hosts.openclaw import GUIDANCE, NARRATIVE, PROGRAM, TOKEN, OpenClaw, until
from tests.support import lcm
from tests.support.model import Call, Model, Refusal, stream_of
from tests.support.transcripts import write

BUDGET = 17_000
"""OpenClaw's prompt and tools take about 10,000 of it."""
SETTINGS = {
    "maxAssemblyTokenBudget": BUDGET,
    "summaryModel": "mock/small",
    "ignoreSessionPatterns": ["agent:*:ignored*"],
    "statelessSessionPatterns": ["agent:*:stateless*"],
}
OVERFLOW = Refusal("This model's maximum context length is 128000 tokens. Please reduce the length.")
LESSON = "use pnpm instead of npm to install dependencies in this repo"
REMEMBERED = "Always tag releases with the name of a river."


@pytest.fixture(scope="module")
def claw(tmp_path_factory):
    """Installed by OpenClaw's own command, which `evolve install` then completes."""
    with Model() as model:
        claw = OpenClaw(tmp_path_factory.mktemp("claw"), model, SETTINGS)
        folder = shutil.copytree(FOLDER, claw.root / "plugin")
        claw.run(PROGRAM, "plugins", "install", folder, "--force", "--accept-capabilities")
        claw.evolve("install", "openclaw")
        with claw.gateway():
            yield claw
    assert claw.engines() == [], "the gateway has left its child behind"


def shell(command):
    return Call("exec", {"command": command})


def essay(topic, sentences=60):
    """About 15 tokens a sentence."""
    return " ".join(
        f"Point {n} on {topic} weighs {n * 37 % 101} against the one before." for n in range(sentences)
    )


def history(request):
    """Without the system prompt, and the note that the host adds to each request."""
    return request.parts[1:-1]


def test_a_loop_gets_one_reset(claw):
    key = "agent:main:loop"
    requests = claw.turn(key, "Build it.", *[shell("cat missing.cfg") for _ in range(5)])
    assert [request.text.count("STRATEGY_RESET") for request in requests] == [0, 0, 0, 1, 1, 1]
    assert claw.turn(key, "Go on.")[0].text.count("STRATEGY_RESET") == 1


def test_a_correction_is_offered_in_the_next_session_and_not_in_an_unrelated_task(claw):
    claw.turn("agent:main:taught", "Install the dependencies.", shell("echo npm install"))
    claw.turn("agent:main:taught", f"No, {LESSON}.")
    claw.send("agent:main:next", "/lcm")  # a session may well open with a command
    requests = claw.turn("agent:main:next", "Install the dependencies of the shop.", shell("true"))
    assert [request.text.count(LESSON) for request in requests] == [1, 1]
    assert LESSON not in claw.turn("agent:main:unrelated", "Write a haiku about autumn rain.")[0].text
    assert LESSON not in str(claw.call("chat.history", sessionKey="agent:main:next"))

    claw.evolve("config", "set", "evolution.enabled", "false")  # while the gateway runs
    try:
        assert LESSON not in claw.turn("agent:main:later", "Install the dependencies of the shop.")[0].text
        assert "Experiences: off (config.toml)" in claw.send("agent:main:next", "/evolve status")
    finally:
        (claw.root / ".evolve/config.toml").unlink()


def test_what_the_agent_remembers_opens_a_later_task(claw):
    rule = "Our releases are always tagged with the name of a river."
    asked, kept = claw.turn(
        "agent:main:keeps", rule, Call("lcm_remember", {"lesson": REMEMBERED, "quote": rule})
    )
    assert "lcm_remember" in asked.tools and not kept.results[-1].startswith("Error")
    assert REMEMBERED in claw.turn("agent:main:reminded", "Tag the next release.")[0].text
    assert REMEMBERED in claw.send("agent:main:reminded", "/evolve lessons")


def test_a_long_session_is_compacted_and_an_early_fact_comes_back(claw):
    key, fact = "agent:main:long", "the heron nests beside the mill"
    claw.turn(key, "Survey the valley.", shell(f"echo '{fact[::-1]}' | rev"), essay("birds"))
    for number in range(9):
        claw.turn(key, f"Describe field {number}.", essay(f"field {number}"))

    def expand(request):
        return Call("lcm_expand", {"id": re.search(r"msg_\w+", request.results[-1])[0]})

    asked, found, opened = claw.turn(
        key, "Which bird was it?", Call("lcm_grep", {"pattern": "heron"}), expand
    )
    assert "<lcm_summary" in asked.text and "Survey the valley." in asked.text
    assert fact not in asked.text and "1970" not in asked.text
    assert BUDGET / 2 < tokens(asked.text + json.dumps(asked.body["tools"], separators=(",", ":"))) <= BUDGET
    assert fact in found.results[-1]
    assert fact in opened.results[-1]

    # The host refuses the summary model, so its default one wrote this, and the user is told once.
    assert NARRATIVE in asked.text
    assert {request.body["model"] for request in claw.model.requests} == {"main"}
    assert claw.log.read_text().count("plugins.entries.evolve.llm") == 1
    assert "allowModelOverride" in claw.send(key, "/evolve status")


@pytest.mark.parametrize("provider", ["mock", "claude"])
def test_what_the_model_was_sent_stays_the_same_from_request_to_request(claw, provider):
    key = f"agent:main:stable-{provider}"
    claw.call("sessions.patch", key=key, model=f"{provider}/main")
    requests = claw.turn(key, "Look around.", Call("exec", {"command": "echo one"}, "call_with_marks"))
    requests += claw.turn(key, "Again.", shell("echo two")) + claw.turn(key, "Thanks.")
    for earlier, later in pairwise(map(history, requests)):
        assert later[: len(earlier)] == earlier
    assert requests[-1].results == ["one", "two"]


def test_a_large_result_is_shrunk_on_arrival_and_expanded_whole_in_the_same_turn(claw):
    key, whole = "agent:main:large", "\n".join(f"row {n} holds {n * 7919 % 1000}" for n in range(700))
    (claw.workspace / "rows.log").write_text(whole)

    def expand(request):
        return Call("lcm_expand", {"id": re.search(r"msg_\w+", request.results[0])[0], "tokenCap": 8000})

    *_, last = claw.turn(key, "Read the rows.", Call("read", {"path": "rows.log"}), expand)
    assert len(last.results[0]) < len(whole) / 4
    assert whole in last.results[1]
    assert ("tool", whole) in claw.stored(key)


@pytest.mark.parametrize("command", ["/new", "/reset"])
def test_new_and_reset_empty_the_context_and_keep_the_history(claw, command):
    key = f"agent:main:{command[1:]}"
    claw.turn(key, "The gate's colour is vermilion.")
    claw.turn(key, command)
    asked, found = claw.turn(key, "Which colour?", Call("lcm_grep", {"pattern": "colour is"}))
    assert "vermilion" not in asked.text
    assert "vermilion" in found.results[-1]


def test_an_ignored_session_is_not_stored_and_openclaw_compacts_it(claw):
    key = "agent:main:ignored"
    for number in range(3):
        requests = claw.turn(key, f"Describe cave {number}.", essay(f"cave {number}", 1000))
    assert essay("cave 0", 1000) in requests[0].text
    claw.turn(key, "/compact")
    (after,) = claw.turn(key, "And now?")
    assert NARRATIVE in after.text and "<lcm_" not in after.text and essay("cave 0", 1000) not in after.text
    assert claw.stored(key) == []


def test_a_stateless_session_recalls_and_stores_nothing(claw):
    key = "agent:main:stateless"
    claw.turn("agent:main:source", "The ferry leaves at dawn.")
    claw.turn(key, "I am passing through.")
    search = Call("lcm_grep", {"pattern": "ferry leaves", "allConversations": True})
    asked, found = claw.turn(key, "When does it go?", search)
    assert "passing through" in asked.text and "at dawn" in found.results[-1]
    assert claw.stored(key) == []


def test_an_incognito_session_is_not_stored(claw):
    key = claw.call("sessions.create", incognito=True)["key"]
    claw.turn(key, "This is between us.")
    assert "between us" in claw.turn(key, "Is it?")[0].text
    assert claw.stored(key) == []


def test_a_subagent_is_recorded_under_its_parent(claw):
    key = "agent:main:parent"
    spawn = [Call("tool_call", {"id": "sessions_spawn", "args": {"task": "Count the otters."}})]

    def answer(request):
        if "Seven otters." in request.text:
            return "It found seven."
        if "[Subagent Task]" in request.text:
            return "Seven otters."
        return spawn.pop() if spawn else "It is under way."

    claw.model.script = answer
    claw.send(key, "Have someone count.")
    until(lambda: ("assistant", "It found seven.") in claw.stored(key))
    (child,) = claw.evolve(
        "sql",
        f"select c.key from sessions c join sessions p on c.parent_id = p.session_id where p.key = '{key}'",
    )
    assert ("assistant", "Seven otters.") in claw.stored(child["key"])
    assert claw.turn(key, "How many?")[0].text.count("It found seven.") == 1


def test_a_failed_turn_is_caught_up(claw):
    key = "agent:main:failed"
    claw.turn(key, "Try this.", shell("echo half way"), *[Refusal("the provider is unwell")] * 9)
    until(lambda: any("unwell" in text for _, text in claw.stored(key)))
    assert {("user", "Try this."), ("tool", "half way")} <= set(claw.stored(key))
    assert claw.turn(key, "Once more.")[0].results == ["half way"]


def test_an_overflow_is_compacted_and_the_turn_goes_on(claw):
    key = "agent:main:overflow"
    for number in range(4):
        claw.turn(key, f"Describe hill {number}.", essay(f"hill {number}"))
    _, refused, retried = claw.turn(key, "Measure the last one.", shell("echo 412 metres"), OVERFLOW)
    assert "<lcm_summary" in retried.text and "<lcm_summary" not in refused.text
    assert len(retried.text) < len(refused.text)
    assert retried.text.count("Measure the last one.") == 1 and retried.results == ["412 metres"]


def test_the_commands(claw):
    key = "agent:main:commands"
    assert "0 messages are stored" in claw.send(key, "/lcm")
    for number in range(4):
        claw.turn(key, f"Describe lake {number}.", essay(f"lake {number}"))
    with claw.replying() as requests:
        assert re.search(r"\d\d messages are stored", claw.send(key, "/lossless status"))
        assert "correct TEXT" in claw.send(key, "/lcm help")
        assert "are intact" in claw.send(key, "/lcm doctor")
        assert "`evolve forget" in claw.send(key, "/lcm doctor clean")
        assert Path(re.search(r"saved as (.*)\.", claw.send(key, "/lcm backup"))[1]).exists()
        assert "The context went from" in claw.send(key, "/lossless compact")
        assert "is recorded" in claw.send(key, "/evolve correct give depths in fathoms")
    assert requests == []
    (request,) = claw.turn(key, "And the next lake?")
    assert "<lcm_summary" in request.text and essay("lake 0") not in request.text
    assert ("user", "give depths in fathoms") in [(role, text[-22:]) for role, text in request.parts]


def test_doctor_apply_has_the_hosts_model_redo_the_summaries(claw):
    key = "agent:main:apply"
    for number in range(4):
        claw.turn(key, f"Describe bay {number}.", essay(f"bay {number}"))
    claw.send(key, "/lcm compact")
    with claw.replying():
        assert "made without the model" in claw.send(key, "/lcm doctor")
        assert re.match(r"(\d+) of \1 summaries got their narrative", claw.send(key, "/lcm doctor apply"))
        assert "made without the model" not in claw.send(key, "/lcm doctor")


def test_the_memory_plugins_guidance_stays_in_the_system_prompt(claw):
    requests = claw.turn("agent:main:guided", "Hello.", shell("true"))
    assert [request.parts[0][1].count(GUIDANCE) for request in requests] == [1, 1]


def test_signed_thinking_goes_back_only_to_the_model_that_signed_it(claw):
    key = "agent:main:signed"

    def thinking(request):
        delta = {"type": "signature_delta", "signature": "c2ln"}
        signature = json.dumps({"type": "content_block_delta", "index": 0, "delta": delta})
        stop = "event: content_block_stop"
        stream = stream_of(request, "Hm.", "Yes.").decode()
        stream = stream.replace('"text", "text"', '"thinking", "thinking"', 1)
        stream = stream.replace('"text_delta", "text"', '"thinking_delta", "thinking"', 1)
        return stream.replace(stop, f"event: content_block_delta\ndata: {signature}\n\n{stop}", 1).encode()

    claw.call("sessions.patch", key=key, model="claude/main", thinkingLevel="low")
    claw.turn(key, "Is it so?", thinking)
    assert "c2ln" in json.dumps(claw.turn(key, "Sure?")[0].body)
    claw.call("sessions.patch", key=key, model="claude/small", thinkingLevel="off")
    [request] = claw.turn(key, "And you?")
    assert "Yes." in request.text and "c2ln" not in json.dumps(request.body)


def test_the_control_action_gives_no_text_and_no_path(claw):
    key = "agent:main:control"
    claw.turn(key, "Hello.")
    status = {"operation": "status", "ok": True, "active": True, "messageCount": 2}
    assert claw.control(key, "status") == {"ok": True, "result": status}
    assert claw.control(key, "doctor")["result"] == {"operation": "doctor", "ok": True, "warnings": []}
    assert claw.control(key, "rotate")["code"] == "unsupported_operation"
    assert claw.control("agent:main:nobody", "status")["code"] == "conversation_unavailable"


def test_the_panel_leads_from_the_context_to_the_originals(claw):
    key, prompt = "agent:main:panel", "调查山谷 <img src=x> <b>now</b>"
    claw.turn(key, prompt, essay("birds"))
    for number in range(3):
        claw.turn(key, f"Describe moor {number}.", essay(f"moor {number}"))
    claw.send(key, "/lcm compact")
    claw.turn(key, "List the rows.", shell("seq -f 'row %g of the table' 600"))
    (row,) = claw.evolve("sql", f"select session_id from sessions where key = '{key}'")
    size = context_of(Log(claw.root / ".evolve"), row["session_id"], Settings()).tokens

    address = f"http://127.0.0.1:{claw.port}/chat/main/panel#token={TOKEN}"
    with browsing(address) as page:
        listed, opener = page.get_by_role("listitem"), page.get_by_role("button", name="Side panel")
        ours, theirs = (listed.filter(has_text=name) for name in ("Context explorer", "Side chat"))

        def offers_the_panel():
            """The page lists only the panels that had loaded when it drew the list."""
            page.goto("about:blank")
            with page.expect_response("**/panel.js"):
                page.goto(address)
            page.wait_for_timeout(3000)
            if not theirs.count():
                opener.click()
            theirs.wait_for()
            return ours.count()

        until(offers_the_panel)
        ours.get_by_text("Context explorer").click()
        panel = page.locator(".evolve-panel")
        expect(panel).to_contain_text(re.compile(f"The context has {size:,} of .* of a budget of {BUDGET:,}"))

        panel.get_by_role("button", name="reduced").click()
        expect(panel.get_by_role("heading", name="Result of exec")).to_be_visible()
        seen, original = panel.locator("pre").all_inner_texts()
        assert "row 300 of" in original and "row 300 of" not in seen and "lcm_expand" in seen

        panel.get_by_role("button", name="Back").click()
        panel.get_by_role("button", name="Summary").first.click()
        panel.get_by_role("button", name=f"User {prompt}").press("Enter")
        expect(panel.locator("pre")).to_have_text(prompt)
        assert panel.locator("img, b").count() == 0


def test_the_panels_action_keeps_to_its_session(claw):
    key, other = "agent:main:mine", "agent:main:theirs"
    claw.turn(key, "Hello.")
    claw.turn(other, "The safe opens at seven.")
    theirs = claw.explore(other)["result"]["parts"][-2]["id"]
    assert "at seven" in str(claw.explore(other, id=theirs))
    assert claw.explore(key, id=theirs, sessionKey=other)["result"]["title"] == "Not found"
    assert claw.explore(key, page=-1)["code"] == "bad_request"
    assert claw.explore("agent:main:nobody")["code"] == "conversation_unavailable"


def test_killing_the_child_mid_turn_breaks_nothing_and_loses_nothing(claw):
    key = "agent:main:killed"

    def kill(_):
        (child,) = claw.engines()
        os.kill(child, signal.SIGKILL)
        return shell("echo two")

    requests = claw.turn(key, "Count.", shell("echo one"), kill, kill, "Counted.")
    assert requests[-1].results == ["one", "two", "two"]
    assert claw.turn(key, "Sure?")[0].results == ["one", "two", "two"]
    until(lambda: claw.control(key, "status")["ok"])
    said = [text for _, text in claw.stored(key) if text]
    assert said == ["Count.", "one", "two", "two", "Counted.", "Sure?", "Done."]
    assert claw.log.read_text().count("its engine stopped") == 1


def test_importing_the_transcripts_afterwards_adds_no_message_twice(claw):
    key = "agent:main:imported"
    claw.turn(key, "Say it twice.", shell("echo again"), shell("echo again"))
    sessions = claw.evolve("sql", "select key from sessions")
    for session in sessions:  # the reply to a command is written after the plugin's last look
        assert claw.control(session["key"], "status")["ok"]
    counts = "select key, count(*) from messages join sessions using (session_id) group by key order by key"
    before = claw.evolve("sql", counts)
    imported = claw.evolve("import", "--home", claw.root / "copy")
    claw.evolve("import")
    after = claw.evolve("sql", counts)
    assert imported["sessions"] >= len(sessions)
    assert [row for row in after if not re.search("ignored|stateless", row["key"])] == before


def test_doctor_sees_it_loaded_and_recording(claw):
    claw.turn("agent:main:doctor", "Hello.")
    (plugin,) = claw.evolve("doctor")["plugins"]
    assert (plugin["host"], plugin["state"], plugin["problems"]) == ("openclaw", "recording", [])
    assert len(claw.engines()) == 1


def test_turns_go_on_without_the_engine_and_are_caught_up_when_it_is_back(claw):
    key = "agent:main:missing"
    claw.turn(key, "First.")
    claw.configure(config={"command": [str(claw.root / "no-such-program")]})
    try:
        *_, last = claw.turn(key, "Second.", shell("echo alone"))
        assert "First." in last.text and last.results == ["alone"]
        assert "could not be started" in claw.send(key, "/lcm")
        assert claw.log.read_text().count("could not be started") == 1
    finally:
        claw.configure(config={"command": COMMAND})
    until(lambda: claw.control(key, "status")["ok"])
    said = [text for role, text in claw.stored(key) if role != "assistant"]
    assert said == ["First.", "Second.", "alone", "/lcm"]


def test_the_setting_that_the_notice_names_allows_the_summary_model(claw):
    key = "agent:main:allowed"
    claw.turn(key, "Describe the first wood.", essay("oaks"))
    claw.configure(llm={"allowModelOverride": True, "allowedModels": ["mock/small"]})
    ask = Call("lcm_expand_query", {"prompt": "What is said of oaks?", "query": "oaks"})
    *_, answered = claw.turn(key, "Look it up.", ask)
    assert NARRATIVE in answered.results[-1]
    assert [request.body["model"] for request in claw.model.requests[-3:]] == ["main", "small", "main"]


def test_a_lossless_claw_history_goes_on_without_a_gateway(tmp_path):
    key = "agent:main:main"
    with Model() as model:
        claw = OpenClaw(tmp_path, model, {})
        lcm.database(claw.state / "lcm.db", lcm.ROWS, lcm.SUMMARIES)
        folder = claw.state / "agents" / "main" / "sessions"
        write(folder / "s.jsonl", lcm.TRANSCRIPT)
        listed = {"sessionId": "s", "updatedAt": int(time.time() * 1000)}
        (folder / "sessions.json").write_text(json.dumps({key: listed}))
        claw.run(PROGRAM, "doctor", "--session-sqlite", "import", "--session-sqlite-all-agents")
        claw.evolve("install", "openclaw")
        claw.evolve("import")
        before = claw.stored(key)

        asked, found = claw.local(key, "Which file was it?", Call("lcm_grep", {"pattern": r"\w\.py"}))
        assert "all of it" in asked.text and "a.py" not in asked.text and asked.text.count("thanks") == 1
        assert "a.py" in found.results[-1]
        until(lambda: not claw.engines())
        new = [("user", "Which file was it?"), ("assistant", ""), ("tool", found.results[-1])]
        assert claw.stored(key) == [*before, *new, ("assistant", "Done.")]
        assert claw.evolve("import")["events"] == 0
