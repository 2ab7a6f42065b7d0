"""The live A/B, against a script on loopback. Nothing here says how a real model does."""

import json
import math
from threading import Event

import pytest

from evolve.bench.live.trials import client_at, run_live
from evolve.bench.report import Limits
from evolve.bench.watch import Cancelled, Watch
from evolve.errors import Busy
from evolve.models import HttpClient
from evolve.settings import Endpoint, Settings
from evolve.tokens import tokens
from tests.support.model import Model, Refusal
from tests.support.scripted_agents import agent_server, searcher

ALL = {"count": 3, "of": 3}


def quoting(texts):
    """Reads notes.txt, and answers with it."""
    return [("read", {"path": "notes.txt"})] if texts[-1] == "Which port?" else texts[-1]


def restless(_):
    return [("list", {}), ("list", {})]


def in_turn(*replies):
    queue = iter(replies)
    return lambda _: next(queue)


def run(home, scenario, script, **options):
    with agent_server(script) as (url, _):
        return run_live(home, str(scenario), HttpClient(Endpoint(url=url)), "scripted", Settings(), **options)


@pytest.mark.parametrize(("api", "seed"), [("openai", 1), ("anthropic", 2), ("openai", 3)])
def test_large_read_saves_nine_tenths_and_keeps_its_facts(live, api, seed):
    report, _ = live("large-read", "--api", api, "--seed", seed)
    assert report["tokens_ratio"]["value"] <= 0.1
    assert report["arms"]["on"]["facts"] == report["arms"]["off"]["facts"] == ALL
    assert report["complete"] and report["warnings"] == []
    assert report["verdict"].startswith("Compression saved")


def test_multi_file_loses_nothing(live):
    report, _ = live("multi-file")
    assert report["arms"]["on"]["facts"] == ALL
    assert report["arms"]["on"]["tool_success"] == {"count": 12, "of": 12}


@pytest.mark.parametrize(("name", "fact"), [("large-read", "calibration key"), ("multi-file", "TODO total")])
def test_a_lossy_reducer_loses_a_fact(live, name, fact):
    report, _ = live(name, "--reducer", "head-tail")
    assert report["arms"]["off"]["facts"] == ALL
    assert report["arms"]["on"]["missing_facts"] == [fact]
    assert report["verdict"].startswith(f"Compression lost facts: {fact}.")


def test_long_session_keeps_its_facts_in_the_context(live):
    on = live("long-session")[0]["arms"]["on"]
    assert on["compactions"] and on["peak_context"] <= 8000 and on["turns"] == 1
    assert on["facts"] == ALL


def test_a_fact_that_a_reducer_lost_is_one_search_away(live):
    report, _ = live("large-read", "--reducer", "head-tail", script=searcher)
    assert report["arms"]["on"]["facts"] == ALL
    assert report["arms"]["on"]["turns"] > report["arms"]["off"]["turns"]


def test_the_arms_are_mirrored_and_off_runs_first(live):
    _, requests = live("large-read")
    off_first, off_second, on_first, on_second = (request.body for request in requests)
    assert off_first == on_first
    assert {"list", "read", "grep", "lcm_grep"} <= {tool["function"]["name"] for tool in on_first["tools"]}
    assert len(off_second["messages"][-1]["content"]) > 10 * len(on_second["messages"][-1]["content"])


def test_tokens_are_the_rulers_count_of_what_was_sent(live, scenario):
    report, requests = live(scenario, script=lambda _: "8412")
    sent = sum(math.ceil(len(message["content"]) / 4) + 4 for message in requests[0].body["messages"])
    off = report["arms"]["off"]
    assert off["input_tokens"] == sent
    assert off["usage"] == {"input_tokens": 7, "output_tokens": 3, "cache_read_tokens": 0}


@pytest.mark.parametrize(
    ("api", "path", "header", "value"),
    [
        ("openai", "/v1/chat/completions", "authorization", "Bearer sk-test-1"),
        ("anthropic", "/v1/messages", "x-api-key", "sk-test-1"),
    ],
)
def test_a_users_scenario_runs_in_each_dialect(live, scenario, home, monkeypatch, api, path, header, value):
    monkeypatch.setenv("EVOLVE_API_KEY", "sk-test-1")
    report, requests = live(scenario, "--api", api, script=quoting)
    assert report["scenario"] == "ports" and report["arms"]["on"]["facts"] == {"count": 1, "of": 1}
    assert {(request.path, request.headers[header]) for request in requests} == {(path, value)}
    saved = "".join(file.read_text() for file in (home / "runs").iterdir())
    for private in ("sk-test-1", "127.0.0.1", str(scenario.parent), "Shut the valve"):
        assert private not in saved


def test_anthropic_gets_alternating_turns_with_each_result_after_its_call(live):
    body = live("multi-file", "--api", "anthropic")[1][-1].body
    assert [message["role"] for message in body["messages"]] == ["user", "assistant"] * 3 + ["user"]
    calls, results = (message["content"] for message in body["messages"][-2:])
    assert [call["id"] for call in calls] == [result["tool_use_id"] for result in results]
    assert body["system"] and all(tool["input_schema"]["type"] == "object" for tool in body["tools"])


def test_the_fingerprint_follows_the_files(live, scenario):
    first, second = (live(scenario, script=quoting)[0]["fingerprint"] for _ in range(2))
    (scenario.parent / "files/notes.txt").write_text("The port is 8412.")
    assert first == second != live(scenario, script=quoting)[0]["fingerprint"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task = ", "is not a scenario"),
        ('task = "x"\nfolder = "files"', "facts"),
        ('task = "x"\nfolder = "gone"\nfacts = { a = 1 }', "does not exist"),
        ('task = "x"\nfolder = "."\nfacts = { a = 1 }', "inside its own folder"),
        ('task = "x"\nfolder = "files"\nfacts = { a = 1 }\nhistory = [{ role = "robot" }]', "role"),
    ],
)
def test_a_bad_scenario_is_named_before_any_call(cli, scenario, text, cause):
    scenario.write_text(text)
    with agent_server() as (url, requests):
        assert cause in cli("bench", "live", scenario, "--url", url, "--model", "m", code=1).stderr
    assert not requests


def test_a_run_needs_an_endpoint(cli):
    assert "--url" in cli("bench", "live", "--model", "m", code=1).stderr


@pytest.mark.parametrize(
    ("options", "limit", "turns"),
    [
        ([], "turns", 6),
        (["--max-turns", 2], "turns", 2),
        (["--max-tool-calls", 5], "tool calls", 3),
        (["--max-input-tokens", 1], "input tokens", 0),
    ],
)
def test_an_arm_past_a_limit_is_budget_stopped(live, scenario, options, limit, turns):
    report, requests = live(scenario, *options, script=restless)
    on = report["arms"]["on"]
    assert (on["status"], on["reason"], on["turns"]) == ("budget-stopped", f"the limit on {limit}", turns)
    assert len(requests) == 2 * turns
    assert not report["complete"] and report["verdict"].startswith("The comparison is incomplete")


@pytest.mark.parametrize("cap", [500, 5000, 39_000])
def test_no_request_is_sent_that_would_pass_the_cap(live, cap):
    report, requests = live("large-read", "--max-input-tokens", cap)
    off = report["arms"]["off"]
    sent = [tokens(r.text + json.dumps(r.body["tools"], separators=(",", ":"))) for r in requests]
    assert (off["status"], off["reason"]) == ("budget-stopped", "the limit on input tokens")
    assert max(sum(sent[: off["turns"]]), sum(sent[off["turns"] :])) <= cap
    assert bool(requests) == (cap > 500) and (cap < 39_000 or report["arms"]["on"]["facts"] == ALL)


@pytest.mark.parametrize("name", ["large-read", "multi-file", "long-session"])
def test_the_default_cap_leaves_room_for_a_provider_that_counts_half_as_much_again(live, name):
    assert live(name, "--max-input-tokens", Limits().input_tokens * 2 // 3)[0]["complete"]


def test_the_cap_goes_by_a_provider_that_counts_more(live, scenario):
    body = {"choices": [{"message": {"tool_calls": [READ]}}], "usage": {"prompt_tokens": 4000}}
    report, _ = live(scenario, "--max-input-tokens", 10_000, script=lambda _: body)
    assert report["arms"]["on"]["usage"]["input_tokens"] == 8000


def test_the_limits_are_settings_which_a_flag_outranks(live, cli, scenario):
    cli("config", "set", "bench.max_turns", 2)
    cli("config", "set", "bench.max_seconds", 99)
    limits = live(scenario, "--max-seconds", 77, script=restless)[0]["limits"]
    assert (limits["turns"], limits["seconds"]) == (2, 77)


@pytest.mark.parametrize(
    ("content", "ending", "reason"),
    [
        (None, "stop", "empty reply"),
        (" \n", "stop", "empty reply"),
        ("8412 or", "length", "cut short"),
        ("8412 or", "content_filter", "cut short"),
        ("8412 or", "error", "broken off"),
    ],
)
def test_a_reply_that_is_no_answer_fails_the_run(live, scenario, content, ending, reason):
    body = {"choices": [{"message": {"content": content}, "finish_reason": ending}]}
    report, _ = live(scenario, script=in_turn("8412", body), code=1)
    on = report["arms"]["on"]
    assert (on["status"], on["reason"], on["facts"]["count"], report["complete"]) == (
        "failed",
        reason,
        0,
        False,
    )


def test_a_reducer_can_be_the_arm_to_compare_with(live):
    report, requests = live("large-read", "--against", "head-tail")
    off, on = (report["arms"][arm] for arm in ("off", "on"))
    assert (off["missing_facts"], on["missing_facts"]) == (["calibration key"], [])
    assert report["against"] == "head-tail" and report["verdict"].startswith("Against head-tail")
    assert "calibration key" not in requests[1].results[0]


def test_the_ledger_has_each_compression(live):
    arms = live("large-read")[0]["trials"][0]["arms"]
    [made] = arms["on"]["ledger"]
    assert (made["request"], made["what"], arms["off"]["ledger"]) == (2, "a result of read", [])
    assert (made["tokens_before"], made["tokens_after"]) == (
        arms["off"]["peak_context"],
        arms["on"]["peak_context"],
    )
    on = live("long-session")[0]["trials"][0]["arms"]["on"]
    cuts = [made for made in on["ledger"] if made["by"] == "summaries"]
    assert len(cuts) == on["compactions"] > 0 and all(c["tokens_after"] < c["tokens_before"] for c in cuts)


def test_a_cancel_does_not_wait_for_the_model(home, scenario):
    watch, released, answered = Watch(), Event(), Event()

    def silent(_):
        watch.cancel()
        released.wait(60)
        answered.set()
        return "8412"

    with agent_server(silent) as (url, _):
        with pytest.raises(Cancelled):
            run_live(home, str(scenario), client_at(Endpoint(url=url), watch), "m", Settings(), watch=watch)
        assert not answered.is_set()
        released.set()


def test_a_cancelled_client_repeats_no_request():
    watch = Watch()
    with Model(lambda _: watch.cancel() or Refusal("Slow down.", 429)) as model, pytest.raises(Cancelled):
        client_at(Endpoint(url=model.url), watch).chat("m", [{"role": "user", "content": "Hello."}], [], 9)
    assert len(model.requests) == 1


def test_the_share_is_that_of_the_arms_that_are_finished(home, scenario):
    shares = []
    watch = Watch(lambda _: shares.append(watch.share))
    run(home, scenario, quoting, watch=watch, repeat=2)
    assert shares == [0, 0, 0.25, 0.25, 0.5, 0.5, 0.75, 0.75]


def test_an_arm_out_of_time_calls_no_model(home, scenario):
    on = run(home, scenario, restless, limits=Limits(seconds=-1)).arms["on"]
    assert (on.reason, on.turns) == ("the limit on seconds", 0)


def test_one_run_at_a_time(home, scenario):
    refusals = []

    def intrude(_):
        with pytest.raises(Busy) as refusal:
            run(home, scenario, quoting)
        refusals.append(str(refusal.value))

    assert run(home, scenario, quoting, watch=Watch(intrude)).complete
    assert refusals and "another live benchmark" in refusals[0]


def test_a_cancelled_run_makes_no_further_call_and_frees_the_store(home, scenario):
    watch, calls = Watch(), []

    def cancelling(texts):
        calls.append(texts)
        watch.cancel()
        return restless(texts)

    with pytest.raises(Cancelled):
        run(home, scenario, cancelling, watch=watch, keep_logs=True)
    assert len(calls) == 1 and not (home / "runs").exists()
    assert run(home, scenario, quoting).complete


def test_repeats_alternate_and_give_the_spread(live, scenario):
    script = in_turn("8412", "8412", [("list", {})], "8412", "8412")
    report, _ = live(scenario, "--repeat", 2, script=script)
    assert [trial["order"] for trial in report["trials"]] == [["off", "on"], ["on", "off"]]
    assert [trial["arms"]["on"]["turns"] for trial in report["trials"]] == [1, 2]
    ratio = report["tokens_ratio"]
    assert 1 == ratio["low"] < ratio["value"] < ratio["high"]


def test_a_worse_on_arm_is_warned_of(live, scenario):
    script = in_turn("8412", [("read", {"path": "gone.txt"})], "8412\nOr so it seems to me.")
    report, _ = live(scenario, "--with-text", script=script)
    for words in ("Tool success was lower", "more turns", "wrote much more", "only the on arm"):
        assert words in " ".join(report["warnings"])
    assert "+Or so it seems to me." in report["trials"][0]["diff"]


def test_a_lost_fact_is_in_the_verdict_even_if_nothing_was_compressed(live, scenario):
    report, _ = live(scenario, script=in_turn("8412", "84120"))
    assert "missed port" in report["verdict"]


def test_kept_logs_replay_to_the_same_figures_and_stay_out_of_the_store(live, cli, home):
    report, _ = live("large-read", "--keep-logs")
    replayed = cli.json("bench", "replay", home / "runs" / report["id"], "--budget", report["budget"])
    for arm in ("off", "on"):
        assert replayed["sessions"][0]["arms"][arm]["input_tokens"] == report["arms"][arm]["input_tokens"]
    assert not (home / "log").exists()


@pytest.mark.parametrize(("reply", "cause"), [(401, "HTTP 401"), ({"choices": []}, "bad reply")])
def test_a_model_that_never_answers_is_an_error(cli, scenario, home, monkeypatch, reply, cause):
    monkeypatch.setenv("EVOLVE_API_KEY", "sk-test-1")
    with agent_server(lambda _: reply) as (url, _):
        error = cli("bench", "live", scenario, "--url", url, "--model", "m", code=1).stderr
    assert cause in error and "sk-test-1" not in error
    assert not (home / "runs").exists()


def test_a_failure_in_one_arm_keeps_the_others_figures(live, scenario):
    report, _ = live(scenario, script=in_turn("8412", 403), code=1)
    assert report["verdict"] == "The comparison is incomplete: the on arm failed (HTTP 403)."
    assert report["arms"]["off"]["facts"]["count"] == 1
    assert "refused" not in json.dumps(report)


def test_a_refused_path_reaches_the_model_as_a_failed_call(live, scenario):
    def peeking(texts):
        return [("read", {"path": "../ports.toml"})] if texts[-1] == "Which port?" else texts[-1]

    report, requests = live(scenario, script=peeking)
    assert "is refused" in requests[-1].body["messages"][-1]["content"]
    assert report["arms"]["on"]["tool_success"] == report["arms"]["on"]["facts"] == {"count": 0, "of": 1}


def requests_of_a_run(home, scenario, api, script):
    with Model(script) as model:
        client = HttpClient(Endpoint(url=model.url, api=api), sleep=lambda _: None)
        assert run_live(home, str(scenario), client, "scripted", Settings()).complete
    return model.requests


def test_a_rate_limit_does_not_end_an_arm(home, scenario):
    script = in_turn("8412", Refusal("Slow down.", 429, {"retry-after": "1"}), "8412")
    assert len(requests_of_a_run(home, scenario, "openai", script)) == 3


READ = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": '{"path":"notes.txt"}'}}
USE = {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "notes.txt"}}
SIGNED = {"google": {"thought_signature": "c2ln"}}


@pytest.mark.parametrize(
    ("api", "given"),
    [
        ("openai", {"reasoning_content": "The notes will say.", "tool_calls": [READ]}),
        (
            "openai",
            {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}], "tool_calls": [READ]},
        ),
        ("openai", {"extra_content": SIGNED, "tool_calls": [READ]}),
        ("openai", {"tool_calls": [READ | {"extra_content": SIGNED}]}),
        ("anthropic", {"content": [{"type": "thinking", "thinking": "Notes.", "signature": "c2ln"}, USE]}),
        ("anthropic", {"content": [{"type": "thinking", "thinking": "", "signature": "c2ln"}, USE]}),
        ("anthropic", {"content": [{"type": "redacted_thinking", "data": "c2ln"}, USE]}),
    ],
)
def test_a_providers_fields_go_back_in_both_arms(home, scenario, api, given):
    message = {"role": "assistant", "content": None} | given
    body = {"choices": [{"message": message}]} if api == "openai" else message
    requests = requests_of_a_run(home, scenario, api, lambda request: "8412" if request.results else body)
    assert [request.body["messages"][-2] for request in requests[1::2]] == [message, message]
