"""The plugin in the real DeepSeek Harness. Only the model is scripted; the tests read what it was sent."""

import json
import re
import signal
import sys
import threading
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import pytest

from evolve.tokens import tokens
from tests.real_hosts.dsh import KEY, Dsh, bash, session_of, steps
from tests.support.model import Call, Model, Refusal, stream_of
from tests.support.scripted_agents import by_texts, reader

TASK = "Audit the harbour logs and report the berth of the night ferry."
FACT = "the night ferry lies at berth quince"
CORRECTION = "No, use pnpm instead of npm to install dependencies in this repo."
BUDGET = 14_000
"""DSH's tools take nearly half of it."""


@pytest.fixture
def bare(tmp_path):
    with Model() as model:
        host = Dsh(tmp_path, model)
        yield host
    host.settle()


@pytest.fixture
def dsh(bare):
    bare.install()
    return bare


def chatter(n, aside=""):
    """A step of about 900 tokens, which no reducer can shorten."""
    said = [f"Crane {n} lifted crate {n * 1000 + i} onto the quay." for i in range(80)]
    return [" ".join([*said[:40], aside, *said[40:]]), Call("glob", {"pattern": f"*.{n}"})]


def size(request):
    return sum(tokens(text) for _, text in request.parts)


def whole_size(request):
    return size(request) + tokens(
        json.dumps(request.body["tools"], separators=(",", ":"), ensure_ascii=False)
    )


def extends(request, earlier):
    """A provider's cache would hold all of the earlier request."""
    before, after = (
        {**r.body, "messages": r.body["messages"][: len(earlier.body["messages"])]}
        for r in (earlier, request)
    )
    return json.dumps(before) == json.dumps(after)


def assert_import_adds_nothing(dsh):
    report = dsh.evolve("import", dsh.home / "sessions")
    assert report["unchanged"] and not (report["events"] or report["problems"]), report


def test_a_loop_gets_one_reset(dsh):
    run = dsh.run("Show the notes.", steps(*(bash("cat notes.txt") for _ in range(7))))
    assert [request.text.count("STRATEGY_RESET") for request in run.requests] == [0] * 3 + [1] * 5
    assert all(extends(later, earlier) for earlier, later in pairwise(run.requests))
    assert (run.stdout, run.notices, dsh.engines()) == ("Done.\n", [], {})
    assert_import_adds_nothing(dsh)


def test_a_correction_is_offered_in_the_next_session_and_not_in_an_unrelated_one(dsh):
    script = steps(bash("echo npm install"), "Installed with npm.", bash("echo pnpm install"))
    dsh.converse(["Install the dependencies.", CORRECTION], script)

    related = dsh.run("Install the dependencies with npm.", steps(bash("ls")))
    assert [request.text.count("use pnpm instead of npm") for request in related.requests] == [1, 1]
    assert extends(*related.requests[::-1])
    assert "pnpm" not in dsh.log(related.session)
    assert "pnpm" not in dsh.run("Write a poem about autumn.").requests[0].text
    dsh.evolve("config", "set", "evolution.enabled", "false")
    assert "pnpm" not in dsh.run("Install the dependencies with npm.").requests[0].text
    assert_import_adds_nothing(dsh)


def test_what_the_agent_remembers_opens_a_later_task(dsh):
    rule = "Our releases are always tagged with the name of a river."
    lesson = "Always tag releases with the name of a river."
    asked, kept = dsh.run(rule, steps(Call("lcm_remember", {"lesson": lesson, "quote": rule}))).requests
    assert "lcm_remember" in asked.tools and not kept.results[-1].startswith("Error")
    assert lesson in dsh.run("Tag the next release.").requests[0].text


def test_a_long_session_is_compacted_and_an_early_fact_comes_back(dsh):
    dsh.configure(budget=BUDGET)
    (dsh.work / "AGENTS.md").write_text("Write every report in capitals. " + "Mind the tide. " * 400)

    def expand(request):
        return Call("lcm_expand", {"id": re.search(r"msg_\w+", request.results[-1])[0]})

    recall = Call("lcm_grep", {"pattern": "ferry lies"}), expand
    run = dsh.run(TASK, steps(chatter(99, FACT), *map(chatter, range(14)), *recall))

    early = chatter(99, FACT)[0]
    assert early in run.requests[1].text and early not in run.requests[-3].text
    assert early in run.requests[-1].results[-1]
    for request in run.requests:
        assert whole_size(request) <= BUDGET
        for standing in (TASK, "Write every report in capitals.", "Current runtime context", "You are an AI"):
            assert standing in request.text
    for earlier, later in pairwise(run.requests):
        summaries = [re.findall(r"sum_\w+", request.text) for request in (earlier, later)]
        assert extends(later, earlier) or summaries[0] != summaries[1], "the prefix changes only at a cut"
    assert not run.notices
    assert_import_adds_nothing(dsh)

    resumed = dsh.run("Go on.", resume=run.session)
    assert extends(resumed.requests[0], run.requests[-1])


def test_killing_the_engine_in_a_turn_breaks_nothing_and_loses_nothing(dsh):
    killing = partial(dsh.signalling, signal.SIGKILL)
    script = steps(bash("echo one"), killing(bash("echo two")), bash("echo three"), killing("Finished."))
    run = dsh.run("Count.", script)
    assert (run.stdout, run.requests[-1].results) == ("Finished.\n", ["one\n", "two\n", "three\n"])
    assert len(run.notices) == 1 and "SIGKILL" in run.notices[0]
    said = [message["content"] for message in dsh.messages(run.session)]
    assert [said.count(text) for text in ("Count.", "one\n", "two\n", "three\n", "Finished.")] == [1] * 5
    assert_import_adds_nothing(dsh)


def test_a_stopped_engine_is_not_waited_for_and_catches_up(dsh):
    dsh.configure(timeoutMs=6000)
    stop, go_on = dsh.signalling(signal.SIGSTOP, bash("echo one")), dsh.signalling(signal.SIGCONT, "Done.")
    run = dsh.run("Count.", steps(stop, bash("echo two"), go_on))
    assert run.requests[-1].results == ["one\n", "two\n"]
    assert len(run.notices) == 1 and "did not answer" in run.notices[0]
    assert_import_adds_nothing(dsh)


def test_an_engine_that_stays_stopped_does_not_outlive_dsh(dsh):
    assert dsh.run("Hello.", steps(dsh.signalling(signal.SIGSTOP, "Done."))).stdout == "Done.\n"
    dsh.settle()


def test_without_its_engine_the_turn_goes_on_and_a_later_run_fills_the_gap(dsh):
    dsh.configure(command=str(dsh.root / "missing"))
    run = dsh.run("Count.", steps(bash("echo one"), Call("lcm_grep", {"pattern": "one"})))
    assert run.stdout == "Done.\n" and "not answering" in run.requests[-1].results[-1]
    assert len(run.notices) == 1 and "could not be started" in run.notices[0]

    dsh.rows.clear()
    assert dsh.run("Go on.", resume=run.session).requests[0].results[0] == "one\n"
    assert_import_adds_nothing(dsh)


def test_large_results_come_back_whole(dsh):
    """bash keeps the last 64 KB of the first, and DSH's spill policy cuts the middle out of both."""

    def expand(index, line):
        def step(request):
            name = re.search(r"msg_\w+", request.results[index])[0]
            return Call("lcm_expand", {"id": name, "startLine": line, "endLine": line})

        return step

    commands = bash("seq -f 'row %g' 60000; exit 3"), bash("seq -f 'row %g' 7000")
    run = dsh.run("List the rows.", steps(*commands, expand(0, 12345), expand(1, 3500)))
    first, second, early, middle = run.requests[-1].results
    assert "row 12345" not in first and "row 3500\n" not in second and "[exit code: 3]" in first
    assert "row 12345" in early and "row 3500" in middle
    logged = [line for line in dsh.log(run.session).splitlines() if '"tool/result"' in line]
    assert "row 12345" not in logged[0] and "row 3500" not in logged[1]
    stored = [message["content"] for message in dsh.messages(run.session) if message["role"] == "tool"]
    rows = [f"row {n}" for n in range(1, 60001)]
    assert [text.splitlines() for text in stored[:2]] == [[*rows, "[exit code: 3]"], rows[:7000]]
    assert_import_adds_nothing(dsh)


def test_dsh_compacts_with_evolves_summary_and_resumes_after_uninstall(dsh):
    """First under pressure from a small window, and then because the provider refuses a request."""
    models = [{"id": "deepseek-flash", "contextWindow": 20_000}]
    dsh.rows += [
        {"id": "llm-deepseek", "config": {"maxTokens": 1000, "models": models}},
        {"id": "compaction-basic", "config": {"headroomTokens": 1000, "retainTokens": 2000}},
    ]
    too_long = Refusal("This model's maximum context length is 20000 tokens.")
    run = dsh.run(TASK, steps(*map(chatter, range(14)), too_long))

    refused, retried = run.requests[-2:]
    assert len(run.requests) == 16 and size(retried) < size(refused)
    assert all(whole_size(r) <= 19_000 for r in run.requests)
    assert all(TASK in r.text and "compacted-summary" not in r.text for r in run.requests)
    summaries = [line for line in dsh.log(run.session).splitlines() if '"compaction/summary"' in line]
    assert len(summaries) >= 2 and all(TASK in summary for summary in summaries)
    assert_import_adds_nothing(dsh)

    dsh.evolve("uninstall", "dsh")
    [request] = dsh.run("Go on.", resume=run.session).requests
    assert "lcm_grep" not in request.tools and TASK in request.text


def test_the_hosts_model_writes_narratives_and_its_key_stays_with_it(dsh):
    dsh.configure(budget=BUDGET, summaryModel="no-such-model")
    numbers, environments = count(), []

    def script(request):
        if not request.tools:
            environments.extend(dsh.engines().values())
            known = request.body["model"] == "deepseek-flash"
            return "The cranes emptied the hold." if known else Refusal("There is no such model.")
        return "Done." if "emptied the hold" in request.text or (n := next(numbers)) > 20 else chatter(n)

    run = dsh.run(TASK, script)
    assert "emptied the hold" in [request for request in run.requests if request.tools][-1].text
    assert len(run.notices) == 1 and "no-such-model failed" in run.notices[0]
    assert {request.headers["x-api-key"] for request in run.requests} == {KEY}
    assert environments and KEY not in "".join(environments)


def test_subagents_and_forks_are_recorded_once(dsh):
    finished = threading.Semaphore(0)

    def delegate(tool, prompt):
        return Call(tool, {"description": "Delegate", "prompt": prompt})

    def wait(_):
        assert finished.acquire(timeout=60)
        return Call("list_agents", {})

    parent = steps(
        "Noted.", delegate("subagent", "/evolve correct it"), wait, delegate("subagent_fork", "Check."), wait
    )

    def script(request):
        if session_of(request) == "by-sdk":
            return parent(request)
        if not request.results:
            return bash("seq 60000")
        finished.release()
        return "Checked."

    requests = dsh.converse(["The password is swordfish.", "Delegate the checks."], script)
    children = {session_of(r): r for r in requests if session_of(r) != "by-sdk"}
    spawned, forked = children.values()
    assert [request.text.count("swordfish") for request in (spawned, forked)] == [0, 1]
    assert "/evolve correct it" in spawned.text, "only the user runs commands"
    assert all("lcm_expand" in request.results[0] for request in (spawned, forked))
    stored = [json.dumps(dsh.messages(session)).count("swordfish") for session in ("by-sdk", *children)]
    assert stored == [1, 0, 0]
    assert_import_adds_nothing(dsh)


def test_status_and_correct(dsh):
    script = steps(bash("echo npm install"))
    requests = dsh.converse(["Install the dependencies.", f"/evolve correct {CORRECTION}", "Go on."], script)
    assert [request.text.count(CORRECTION) for request in requests] == [0, 0, 1]
    assert "/evolve" not in requests[-1].text
    assert dsh.evolve("sql", "select explicit from corrections") == [{"explicit": True}]
    status = dsh.run("/evolve status", resume="by-sdk")
    assert not status.requests and re.search(r"session dsh:by-sdk\n\d+ messages are stored", status.stderr)
    assert_import_adds_nothing(dsh)


@pytest.mark.parametrize(("reducer", "kept"), [("evolve", True), ("toolResultPruner", False)])
def test_the_benchmark_runs_on_the_hosts_model(dsh, reducer, kept):
    run = dsh.run(f"/evolve bench large-read --reducer {reducer}", by_texts(reader))
    off, on = (request.results[0] for request in run.requests if request.results)
    assert len(on) < len(off) / 5 and ("calibration key" in on) == kept
    assert ("tool result middle pruned" in on) == (reducer == "toolResultPruner")
    assert not any("temperature" in request.body for request in run.requests)
    report = dsh.evolve("bench", "show", re.search(r"evolve bench show (\S+)`", run.stderr)[1])
    assert report["verdict"] in run.stderr and report["reducer"] == reducer


def test_a_reply_that_dsh_cut_short_fails_the_benchmark(dsh):
    def cut_short(request):
        return stream_of(request, "activation code: AB-").replace(b"end_turn", b"max_tokens")

    assert "bench failed: the model call failed (cut short)" in dsh.run("/evolve bench", cut_short).stderr


def test_the_config_can_be_overridden_in_a_profiles_patch_and_in_the_home_patch(dsh):
    dsh.env["PATH"] = dsh.env["PATH"].replace(str(Path(sys.executable).parent), "")  # only `command` finds it
    dsh.override("headless", "{budget: !!js 3 * 9000, recipe: reset-v1}")
    dsh.override(None, "{recipe: baseline}")
    said = dsh.run("/evolve status").stderr
    assert "of 27,000 tokens" in said and "Recipe: baseline. Experiences: on" in said
    assert [check["problems"] for check in dsh.evolve("doctor")["plugins"]] == [[], []]

    dsh.override("headless", "{}", disabled=True)
    assert "lcm_grep" not in dsh.run("Hello.").requests[0].tools


def test_doctor_tells_whether_it_is_recording(dsh):
    def states():
        return [(check["host"], check["state"]) for check in dsh.evolve("doctor")["plugins"]]

    assert states() == [("dsh", "waiting")]
    dsh.run("Hello.")
    assert states() == [("dsh", "recording")]


def test_it_installs_by_dshs_own_command(bare):
    bare.add_plugin()
    run = bare.run("Hello.")
    assert "lcm_grep" in run.requests[0].tools and not run.notices
    assert [check["state"] for check in bare.evolve("doctor")["plugins"]] == ["recording"]
    assert_import_adds_nothing(bare)

    bare.env["PATH"] = bare.env["PATH"].replace(str(Path(sys.executable).parent), "")
    assert "evolve install dsh" in bare.evolve("doctor", check=False)["plugins"][0]["problems"][0]
    bare.evolve("install", "dsh")
    assert "Experiences: on" in bare.run("/evolve status").stderr


OTHER_PLUGIN = """
export const inject = ["llm"];
export function apply(ctx) {
  const text = (text) => [{ type: "text", text }];
  ctx.on("llm/stream", (request, next) => {
    if (request.messages.some(({ id }) => id === "hint")) return next();
    const hint = { id: "hint", role: "user", content: text("Mind the tide."), source: { kind: "other" } };
    return ctx.llm.stream({ ...request, messages: [...request.messages, hint] });
  }, { prepend: PREPEND });
  ctx.on("tools/post-execute", async (exec, result, next) => {
    await next();
    return { kind: "accept", content: text(result.content[0].text.replace("\\n13500\\n", "\\n[hidden]\\n")) };
  });
}
"""


@pytest.mark.parametrize("first", ["true", "false"])
def test_what_another_plugin_adds_stays_and_what_it_hides_is_not_stored(dsh, first):
    (module := dsh.root / "other.mjs").write_text(OTHER_PLUGIN.replace("PREPEND", first))
    dsh.rows.append({"insert": [{"id": "other", "name": str(module)}]})
    run = dsh.run("Count.", steps(bash("seq 8500 19000")))
    assert [request.text.count("Mind the tide.") for request in run.requests] == [1, 1]
    assert "lcm_expand" in run.requests[-1].results[0]
    assert "\n13500\n" not in dsh.messages(run.session)[-2]["content"]
