import json
import random
import re

import pytest

import evolve
from evolve.context.reducers.sampling import MOST_READ, stretches
from tests.support.chats import step, user

rng = random.Random(1)
WORDS = "valve pump filter gasket sensor relay bearing nozzle".split()  # noqa: SIM905
LETTERS = str.maketrans("0123456789", "ghijklmnop")
FACTS = ["The override code is ZEBRA-4471.", "Never exceed 83 bar in winter.", "维修热线是 400-820-1234。"]


@pytest.fixture
def session():
    with evolve.open() as memory:
        yield memory.session("s", budget=32_000)


def seen(session, output, tool="bash", **arguments):
    for chat in (user("Look"), *step(tool, output, **(arguments or {"command": "run"}))):
        session.append(chat)
    return session.context()[-1]["content"]


MANUALS = {
    "numbered": lambda n: f"Section {n}: inspect the unit and record the reading in the service book.",
    "varied": lambda n: f"Step {n}: check the {rng.choice(WORDS)} and the {rng.choice(WORDS)} for wear.",
    "all different": lambda n: "Fit the {}, the {} and the {} to the {} or it fails.".format(
        *rng.sample(WORDS, 4)
    ),
    "like code": lambda n: f"option_{n} = enable({rng.choice(WORDS)}, {n % 7});",
    "with ids": lambda n: (
        f"{rng.getrandbits(64):016x} 2026-01-{n % 28 + 1:02} routine entry, nothing to report"
    ),
    "Chinese": lambda n: f"第{n}条：请定期检查设备，并把读数记录在维修手册中。",
}


@pytest.mark.parametrize("manual", MANUALS)
@pytest.mark.parametrize("separator", ["\n", "\r\n", "\n\n", " "])
@pytest.mark.parametrize("how", [{"tool": "read", "path": "manual.md"}, {"command": "show-manual"}])
def test_a_repetitive_manual_shrinks_by_90_percent_and_keeps_its_odd_facts(session, manual, separator, how):
    lines = [MANUALS[manual](n) for n in range(3000)]
    for place, fact in zip((40, 1500, 2950), FACTS, strict=True):
        lines.insert(place, fact)
    text = separator.join(lines)
    shown = seen(session, text, **how)
    assert len(shown) < len(text) / 10
    assert [fact for fact in FACTS if fact in shown] == FACTS


def test_a_line_that_differs_only_in_a_value_stands_out(session):
    lines = [f"worker {n} uses a timeout of {45 if n == 1234 else 30} seconds" for n in range(3000)]
    assert lines[1234] in seen(session, "\n".join(lines))


def test_a_test_log_keeps_its_failures_and_its_end_and_says_where_the_rest_is(session):
    lines = [f"tests/test_{rng.choice(WORDS)}.py::test_case_{n} PASSED" for n in range(4000)]
    failure = ["tests/test_pump.py::test_flow FAILED", "    assert flow(3) == 9", "E   assert 8 == 9"]
    lines[2000:2000] = failure
    shown = seen(session, "\n".join([*lines, "1 failed, 4000 passed", "[exit code: 1]"]))
    assert "\n".join(failure) in shown and shown.endswith("1 failed, 4000 passed\n[exit code: 1]")
    message_id, (first, last) = (
        re.search(r"msg_\w+", shown)[0],
        re.search(r"lines (\d+)-(\d+)", shown).groups(),
    )
    opened = session.call("lcm_expand", {"id": message_id, "startLine": first, "endLine": int(first) + 1})
    assert int(last) > int(first) and opened.split("\n")[1:-1] == lines[int(first) - 1 : int(first) + 1]


def test_search_hits_keep_every_file(session):
    hits = [f"src/{name}.py:{n}:    use(limit_{n})" for name in WORDS for n in range(1, 400)]
    shown = seen(session, "\n".join(hits), command="rg -n use")
    assert "(search)" in shown and all(f"src/{name}.py:1:" in shown for name in WORDS)


def test_json_stays_json_with_its_keys_and_odd_items(session):
    items = [{"id": n, "state": "healthy" if n != 777 else "quarantined"} for n in range(3000)]
    shown = seen(session, json.dumps({"total": 3000, "items": items, "next": None}, indent=2))
    body = json.loads(shown.partition("\n")[2])
    assert (body["total"], body["next"]) == (3000, None)
    assert all(items[n] in body["items"] for n in (0, 777, 2999)) and "more items" in body["items"][-1]


def test_output_inside_a_json_string_keeps_its_failures_and_odd_facts(session):
    lines = [f"test_{n} ... {'FAILED' if n == 1500 else 'ok'}" for n in range(3000)]
    body = json.loads(
        seen(session, json.dumps({"stdout": "\n".join(lines), "exit_code": 1})).partition("\n")[2]
    )
    assert lines[1500] in body["stdout"] and body["exit_code"] == 1

    lines = list(map(MANUALS["numbered"], range(2800)))
    lines[10], lines[1400], lines[-10] = FACTS
    shown = seen(session, json.dumps([{"type": "text", "text": "\n".join(lines)}]))
    assert all(fact in shown for fact in FACTS) and len(shown) < 20_000


def test_json_keeps_the_digits_of_its_numbers_and_is_not_taken_for_source(session):
    rows = json.dumps([{"id": n, "state": "up"} for n in range(450)], indent=2)
    shown = seen(session, f'{{"price": 1.10, "sum": 12345678901234567890.123456,\n"rows": {rows}}}')
    assert '{"price":1.10,"sum":12345678901234567890.123456,' in shown and "more items" in shown


def test_a_table_keeps_its_header_ends_and_odd_rows(session):
    rows = [
        "id,part,state",
        *(f"{n},{rng.choice(WORDS)},{'ok' if n != 900 else 'leaking'}" for n in range(3000)),
    ]
    shown = seen(session, "\n".join(rows)).split("\n")
    assert "(table)" in shown[0] and {rows[0], rows[1], rows[901], rows[-1]} <= set(shown)


def test_a_diff_keeps_every_file_and_puts_changes_before_context(session):
    def diff(name):
        context = [f" unchanged line {n} of {name}" for n in range(150)]
        return [
            f"diff --git a/{name} b/{name}",
            f"--- a/{name}",
            f"+++ b/{name}",
            "@@ -1 +1 @@",
            f"+new {name}",
            *context,
        ]

    shown = seen(session, "\n".join(line for name in WORDS for line in diff(name)), command="git diff")
    assert all(f"+++ b/{name}" in shown and f"+new {name}" in shown for name in WORDS)


def source(functions):
    bodies = (
        f"def handle_{n}(request):\n    total = request.amount * {n}\n\n    return total\n\n"
        for n in range(functions)
    )
    return "".join(bodies)


def test_a_source_file_of_ordinary_size_is_left_alone_however_repetitive(session):
    assert seen(session, source(300), tool="read", path="handlers.py") == source(300)


def test_a_huge_source_file_keeps_an_unbroken_start_and_changes_no_line(session):
    text = source(3000)
    shown = seen(session, text, tool="read", path="handlers.py")
    assert source(100) in shown
    assert {line for line in shown.split("\n") if not line.startswith("[")} <= set(text.split("\n"))


@pytest.mark.parametrize("unit", ["x", "[", "\n", "a/", "1", "a.b ", "é"])
def test_shapeless_output_is_shrunk_too(session, unit):
    assert len(seen(session, unit * 300_000)) < 30_000


def varied(count, seed=0):
    pick = random.Random(seed).choices
    words = ["".join(pick("abcdefghilmnoprstu", k=6)) for _ in range(3000)]
    return [" ".join(pick(words, k=12)).capitalize() + "." for _ in range(count)]


@pytest.mark.parametrize(
    "how",
    [{"tool": "Agent", "description": "Review"}, {"command": "deploy --help"}, {"command": "git help log"}],
)
def test_a_report_and_a_commands_help_pass_whole(session, how):
    text = "\n".join(varied(300))
    assert seen(session, text, **how) == text


@pytest.mark.parametrize("asked", ["by the user", "in the call"])
def test_prose_keeps_the_passage_that_was_asked_for(session, asked):
    lines = varied(1500)
    lines[700] = f"The warranty of pumps lasts {lines[700]}"
    lines[701] = lines[701].lower()
    session.append(user("How long is the warranty on a pump?" if asked == "by the user" else "Hello"))
    shown = seen(
        session, "\n".join(lines), tool="fetch", prompt="warranty" if asked == "in the call" else "all"
    )
    assert f"{lines[700]}\n{lines[701]}" in shown and len(shown) < 10_000


def test_a_diff_and_a_test_run_in_one_result_are_each_shortened_as_what_they_are(session):
    passes = [f"  ✓ {line[:40]} {'with an error' * (n % 5 == 0)}" for n, line in enumerate(varied(600))]
    failure = ["  ✕ applies the discount", "", "    Expected: 1200", "    Received: 1190"]
    commits = [
        f"commit {n:040x}\nAuthor: A <a@b.c>\n\n    Subject {word}\n\n"
        f"diff --git a/{word} b/{word}\n+++ b/{word}\n@@ -1 +1 @@\n"
        + "\n".join(f"+{line}" for line in varied(60, n))
        for n, word in enumerate(WORDS)
    ]
    shown = seen(
        session, "\n".join([*commits, "PASS a.js", *passes[:300], *failure, *passes[300:], "1 failed"])
    )
    assert "\n".join(failure) in shown and shown.endswith("1 failed")
    assert all(f"Subject {word}" in shown and f"+++ b/{word}" in shown for word in WORDS)


@pytest.mark.parametrize(("pattern", "whole"), [("bash", True), ("make *", True), ("git *", False)])
def test_a_tool_or_a_command_can_be_exempt(pattern, whole):
    text = "a line\n" * 5000
    with evolve.open(never_shorten=[pattern]) as memory:
        assert (seen(memory.session("s"), text, command="cd a && make all | tee log") == text) == whole


def test_of_a_huge_result_only_the_ends_and_the_failures_are_read_and_line_numbers_hold(session):
    lines = [f"test_{n} ... ok" for n in range(300_000)]
    lines[150_000] = "FAILED test_middle"
    text = "\n".join(lines)
    assert sum(len(stretch) for _, stretch in stretches(text)) < MOST_READ < len(text) / 2
    shown = seen(session, text).split("\n")
    assert shown[shown.index("FAILED test_middle") - 1].endswith("-150000]") and shown[-1] == lines[-1]


def test_json_that_the_host_has_cut_gets_the_room_of_data_unless_it_is_a_file(session):
    rows = [
        {"id": n, "title": " ".join(f"{rng.getrandbits(24):x}".translate(LETTERS) for _ in range(9))}
        for n in range(200)
    ]
    text = "Total output lines: 900\n\n" + json.dumps(rows, indent=2)[:-40]
    shown = seen(session, text, command="tracker list --json")
    assert shown.startswith("[Shortened (json)") and len(shown) < len(text) / 3 and rows[0]["title"] in shown
    assert seen(session, text, "read", path="dump.log") == text


@pytest.mark.parametrize("later", [0, 30])
def test_what_passing_suites_log_does_not_crowd_out_the_failing_one(session, later):
    def suite(n):
        name = f"{WORDS[n % 8]}{str(n).translate(LETTERS)}"
        warning = f"Warning: Failed prop type: The prop `{name}Id` is marked as required in `{name}`."
        return f"PASS src/{name}.test.tsx\n  ● Console\n\n    console.error\n      {warning}\n"

    report = [
        "FAIL src/total.test.ts",
        "  ● total applies a discount",
        *(f'        "{word}": true,' for word in WORDS),
        '    -   "total": 900,',
        "      at Object.<anonymous> (src/total.test.ts:22:19)",
    ]
    summary = ["Tests:       1 failed, 90 passed, 91 total", "Snapshots:   0 total", "Time: 9 s", "Done."]
    shown = seen(session, "\n".join([*map(suite, range(40)), *report, *map(suite, range(later)), *summary]))
    assert shown.startswith("[Shortened") and all(line in shown for line in report + summary)


def test_with_no_failure_a_warning_is_what_stands_out(session):
    lines = [f"copied part {n} of the archive" for n in range(900)]
    lines[400:400] = ["warning: the disk is nearly full"]
    assert "nearly full" in seen(session, "\n".join(lines))


def test_the_row_with_another_state_stays_among_random_names(session):
    pick = random.Random(2)

    def row(n):
        name = "-".join("".join(pick.choices("bcdfghjklmnpqrstvwxz2456789", k=k)) for k in (9, 5))
        state = "0/1     Pending" if n == 120 else "1/1     Running"
        return f"{pick.choice(WORDS) + '-' + name:32}{state}   0          {pick.randint(1, 30)}d"

    shown = seen(session, "\n".join(["NAME   READY   STATUS   RESTARTS   AGE", *map(row, range(200))]))
    assert shown.startswith("[Shortened") and "0/1     Pending" in shown


def test_rows_with_another_age_do_not_crowd_out_those_with_another_state(session):
    def row(n):
        state = "CrashLoopBackOff" if n in (150, 330) else "Running"
        return f"{WORDS[n % 8]}-{n * 7919:x}   {state:18}0   {f'{n}m' if n % 13 == 0 else '3d'}"

    assert seen(session, "\n".join(map(row, range(500)))).count("CrashLoopBackOff") == 2
