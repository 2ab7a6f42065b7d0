"""What a successor finds in a compacted context."""

import base64
import json
import random
import re
from pathlib import Path

import pytest
from msgspec import structs

import evolve
from evolve.events import Cut, Reread, Sender
from evolve.folds.assent import accepts
from evolve.folds.statements import reversal_in, sentences
from evolve.log.log import Log
from evolve.settings import Settings
from evolve.tokens import surplus, tokens
from tests.context.test_properties import Run
from tests.support.chats import assistant, events_of, shell, step, user
from tests.support.contexts import text_of
from tests.support.sidecar import Chat, Sidecar, said
from tests.support.transcripts import only, text

WORDS = [
    "cart",
    "order",
    "invoice",
    "token",
    "cache",
    "queue",
    "price",
    "stock",
    "coupon",
    "refund",
    "address",
    "ledger",
    "batch",
    "shelf",
    "crate",
]
DESIGN = "Here is the design:\n" + "".join(
    f"{n}. Keep the {word} in its own table.\n" for n, word in enumerate(WORDS, 1)
)


def prose(seed, count=40):
    pick = random.Random(seed).choices
    return " ".join(" ".join(pick(WORDS, k=9)).capitalize() + "." for _ in range(count))


def work(steps, start=0):
    return [chat for n in range(start, start + steps) for chat in shell(f"ls part{n}", prose(n))]


def debate(turns, start=0):
    return [
        chat
        for n in range(start, start + turns)
        for chat in (user(f"And {prose(-n, 1)}"), assistant(prose(n, 12)))
    ]


def played(*chats, budget=8000, run=None):
    run = run or Run(Settings(budget=budget))
    for event in events_of(list(chats)):
        if event.id != "session" and event.role == "assistant":
            run.context()
        run.add(event)
    return run


def seen(*chats, budget=8000):
    run = played(*chats, budget=budget)
    assert only(Cut, run.log)
    return text_of(run.context())


def notes(*chats):
    return seen(user("Go"), *chats, *work(25)).partition("<lcm_notes>")[2].partition("</lcm_notes>")[0]


def test_while_it_fits_the_dialogue_is_word_for_word_and_reminders_are_gone():
    reply, reminder = DESIGN + "Shall I build it?", "<system-reminder>The list is empty.</system-reminder>"
    with evolve.open() as memory:
        session = memory.session("s", budget=8000)
        session.append([user("Plan the shop."), assistant(reply), user(f"yes please\n{reminder}"), *work(40)])
        context = text_of(session.context())
    assert f"<lcm_agent>{reply}</lcm_agent>\n<lcm_user>yes please</lcm_user>" in context
    assert "The list is empty" not in context


def test_the_brief_and_the_accepted_design_outlast_a_long_debate():
    brief = (
        f"Port the shop. {prose(1, 6)}\nAcceptance criteria:\n- totals match to the cent\n- no new service"
    )
    chore = [assistant("Shall I commit?"), user("yes")]
    context = seen(
        user(brief), assistant(DESIGN + "Shall I build it?"), user("yeah do it"), *chore, *debate(150)
    )
    assert brief in context and f"{DESIGN}Shall I build it?</lcm_agent>\n<lcm_user>yeah do it" in context


def test_thinning_keeps_what_decides_with_its_question_and_drops_what_was_reversed():
    talk = [
        user("Let us begin with the storage layer of the shop, and then go on from there."),
        assistant(
            f"{prose(1, 5)} The import fails because the vendor sends dates in local time. {prose(2, 5)}"
        ),
        user("Let's use SQLite for storage."),
        assistant(f"{prose(3, 5)} Should old rows be archived yearly?"),
        user("No."),
        assistant("Fine."),
        user("Never touch the billing schema."),
        *debate(20),
        user("Use Postgres instead of SQLite for storage."),
    ]
    context = seen(*talk, *debate(200, 20))
    assert "SQLite for storage.</lcm_user>" in context and "Let's use SQLite" not in context
    assert re.search(r"archived yearly\?</lcm_agent>\n<lcm_user>No\.<", context)
    assert "Never touch the billing schema." in context
    assert re.search(
        r'rest="msg_\w+">[^<]*The import fails because the vendor sends dates in local time\.', context
    )


@pytest.mark.parametrize(
    ("earlier", "later", "undone"),
    [
        ("Use JWT access tokens.", "Use opaque tokens instead of JWT.", True),
        ("We'll use yarn.", "Switch from yarn to pnpm.", True),
        ("Use Redis for the cache.", "Actually, use Memcached for the cache.", True),
        (
            "I chose polling for the status page.",
            "The status page gets websockets rather than polling.",
            True,
        ),
        ("Use tabs in Makefiles and Go.", "Use spaces instead of tabs in Python.", False),
        ("Never use floats.", "Use cents instead of floats.", False),
        ("Use Postgres, which beats SQLite.", "Use Postgres instead of SQLite.", False),
        ("Use Redis for the cache.", "Should we use Memcached instead of Redis?", False),
    ],
)
def test_what_reverses_a_decision(earlier, later, undone):
    reversal = reversal_in(sentences(later)[0])
    assert bool(reversal and reversal.undoes(sentences(earlier)[0])) == undone


def test_what_is_a_yes():
    assert all(map(accepts, ["yes please", "Yeah do it", "ok, let's go", "Sounds good.", "好的，开始吧"]))
    assert all(map(accepts, ["let's do B", "2", "the second one", "patch it", "ok, but keep the tests"]))
    assert not any(map(accepts, ["yesterday it broke", "ok but why?", "No", "ok, wait", "你好"]))
    assert not any(
        map(accepts, ["yeah but it should show, right? Also 80 is little.", "ok, don't", "do a review"])
    )


def test_an_ok_before_another_matter_is_no_yes():
    assert not any(map(accepts, ["ok, the build works", "Okay so I rebooted it.", "ok now we need docs"]))
    assert all(map(accepts, ["ok, add a test", "ok, that works", "Ok I agree.", "ok, CI is green, go ahead"]))


OPTIONS = (
    "There are three ways.\n\n**A. Retry on failure.** {}\n\n**B. Estimate from the count.** {}\n\n"
    "**C. Use large batches.** {}\n\nIf you want, I can sketch one."
).format(*(prose(n, 8) for n in range(3)))


def test_the_state_has_the_latest_agreement_and_says_how_old_it_is():
    earlier = [assistant(DESIGN + "Shall I build it?"), user("yes")]
    report = [assistant("It is cut to keep it readable."), user("yeah but where are the steps?")]
    state = notes(*debate(3), *earlier, assistant(OPTIONS), user("let's do B"), *report, *debate(100))
    assert state.count("A proposal that the user accepted (101 of the user's messages ago):") == 1
    assert "B. Estimate from the count." in state and "the design" not in state and "yeah but" not in state


def test_a_picked_option_stays_with_the_pick():
    later = [assistant(f"{prose(7, 30)} Shall I?"), user("yes")]
    context = seen(user("Go"), *debate(3), assistant(OPTIONS), user("let's do B"), *later, *debate(150))
    assert re.search(r"B\. Estimate from the count[^<]*</lcm_agent>\n<lcm_user>let's do B<", context)


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Postgres or SQLite?", "Postgres"), ("I can drop it if you like.", "please don't")],
)
def test_a_bare_answer_outlasts_idle_talk(question, answer):
    context = seen(
        user("Go"), *debate(3), assistant(f"{prose(1, 9)} {question}"), user(answer), *debate(100, 3)
    )
    assert f"{question}</lcm_agent>\n<lcm_user>{answer}<" in context


def test_a_brief_that_is_sent_again_in_full_is_the_brief():
    first = "Look at the workflows of the other repository, and add them here too."
    context = seen(user(first), user(f"{first} Only the gates for pull requests."), *work(25))
    assert "Only the gates" in context.partition("<lcm_notes>")[2]


@pytest.mark.parametrize("nested", [False, True])
def test_words_typed_into_a_tool_are_the_users_and_follow_their_question(nested):
    asking = step("AskUserQuestion", "Answered.", questions=[{"question": "Which queue shall we use?"}])
    run, events = Run(Settings(budget=8000)), events_of([user("Go"), *asking, user("Kafka"), *work(25)])
    events[4] = structs.replace(events[4], interjected=True, aside=nested)
    for event in events:
        run.add(event)
    context = text_of(run.context())
    assert "<lcm_agent>Which queue shall we use?</lcm_agent>\n<lcm_user>Kafka</lcm_user>" in context


def test_a_backlog_is_compacted_at_once_and_keeps_what_binds():
    talk = [
        user("Never touch the billing schema."),
        assistant("Should old rows be archived yearly?"),
        user("No, we must keep them."),
        user("Let's use SQLite for storage."),
        *debate(600, 50),
        user("Use Postgres instead of SQLite for storage."),
    ]
    run = Run(Settings(budget=32_000))
    for event in events_of([*debate(50), *talk, *debate(1000, 650)]):
        run.add(event)
    context = text_of(run.context())
    assert len(only(Cut, run.log)) == 1 and tokens(context) < 32_000
    assert "billing schema" in context and "yearly?</lcm_agent>\n<lcm_user>No, we must" in context
    assert "Use Postgres" in context and "Let's use SQLite" not in context


def source(name):
    return "\n".join(f"def {name}_{word}(value): return value" for word in WORDS)


@pytest.mark.parametrize(("task", "shown"), [("Explore the fees", True), ("Refactor the fees", False)])
def test_a_file_that_a_subagent_changed_is_not_shown_as_it_was(task, shown):
    read = step(
        "read", source("fee") + "\n\n<system-reminder>\nMind it.\n</system-reminder>", path="/p/shop/fees.py"
    )
    state = notes(*read, *step("Agent", "See /p/shop/fees.py.", description=task))
    assert ("def fee_cart" in state, "Files changed" in state) == (shown, not shown)
    assert "reminder" not in state


def test_namesakes_in_two_projects_are_told_apart():
    reads = [
        step("read", source(name), path=f"/p/{name}/.github/workflows/ci.py") for name in ("cli", "sync")
    ]
    found = re.findall(r'<lcm_file path="(\w+)/[^>]*>\ndef (\w+)_', notes(*reads[0], *reads[1]))
    assert found == [("cli", "cli"), ("sync", "sync")]


@pytest.mark.parametrize(("between", "kept"), [("make test", True), ("git commit -m x", False)])
def test_a_status_that_was_fetched_again_goes_when_it_is_outdated(between, kept):
    status = "\n".join(f" M services/checkout/handlers/{word}.py" for word in WORDS)
    looks = [*shell("git status", status), *work(25, 100), *shell("git status", status)]
    assert (status in notes(*looks, *shell(between, "ok"))) == kept


def test_a_failure_is_listed_once_whatever_its_time_out():
    waits = [chat for n in (60, 900) for chat in shell(f"jobs wait build --timeout {n}", "Timed out", code=1)]
    assert re.findall(r"--timeout (\d+) ->", notes(*waits)) == ["900"]


TODOS = [("Write the parser", "completed"), ("Wire the CLI", "pending")]


@pytest.mark.parametrize(
    "planning",
    [
        step("TodoWrite", "ok", todos=[{"content": text, "status": status} for text, status in TODOS]),
        step("write_todos", "ok", todos=[{"description": text, "status": status} for text, status in TODOS]),
        step("update_plan", "ok", plan=[{"step": text, "status": status} for text, status in TODOS]),
        [
            *(
                chat
                for n, (text, _) in enumerate(TODOS, 1)
                for chat in step("TaskCreate", f"Task #{n} created", subject=text)
            ),
            *step("TaskUpdate", "Updated task #1", taskId="1", status="completed"),
        ],
    ],
)
def test_the_latest_to_do_list_of_any_host(planning):
    first = step("todo_write", "ok", todos=[{"content": "An older step", "status": "pending"}])
    state = notes(*first, *planning)
    assert "- [completed] Write the parser\n- [pending] Wire the CLI" in state and "older" not in state


def test_a_plan_counts_only_if_it_was_approved():
    refused = step(
        "ExitPlanMode", "The user doesn't want to proceed with this tool use.", plan="Rewrite it all"
    )
    state = notes(*step("ExitPlanMode", "User has approved your plan.", plan=DESIGN), *refused)
    assert DESIGN in state and "Rewrite" not in state


@pytest.mark.parametrize(
    ("failed", "passed", "listed"),
    [
        ("go test ./a", "gofmt -w a.go && go test ./a 2>&1 | tail -3", False),
        ("gofmt -w a.go && go test ./a", "go test ./a", False),
        ("go test ./a -run TestX", "go test ./...", False),
        ("pytest tests/test_a.py -x", "pytest", False),
        ("pytest", "pytest tests/test_a.py", True),
        ("make lint", "make build", True),
    ],
)
def test_what_has_passed_since_is_not_listed_as_failed(failed, passed, listed):
    assert ("Failed when" in notes(*shell(failed, "Error: no", code=1), *shell(passed, "fine"))) == listed


def test_a_command_that_ends_in_a_later_call_and_a_git_range():
    frame = "Chunk ID: 1\nProcess {}\nOutput:\n{}".format
    state = notes(
        *step("exec_command", frame("running with session ID 71", ""), cmd="make test"),
        *step("write_stdin", frame("exited with code 2", "Error: no luck"), session_id=71),
        *shell("git log origin/main..HEAD | head -5; cat notes.md", "abc"),
    )
    assert "- make test -> exit 2: Error: no luck" in state and "notes.md" in state and "HEAD" not in state


def test_a_subagents_report_leaves_its_finding_under_its_task():
    report = f"{prose(1, 20)} The bug is that `apply_fee` runs twice on retries. {prose(2, 20)}"
    context = seen(user("Go"), *step("Agent", report, description="Review the fees"), *work(25))
    assert re.search(
        r'<lcm_report task="Review the fees" rest="msg_\w+">[^<]{,300}`apply_fee` runs twice', context
    )


def test_in_a_group_each_statement_keeps_its_speaker():
    run, events = (
        Run(Settings(budget=8000)),
        events_of([*[user("I pay only the deposit.")] * 2, *debate(100)]),
    )
    for event, name in zip(events, [None, "Ann", 'B"en', *[None] * 200], strict=True):
        run.add(structs.replace(event, sender=Sender(name, name)) if name else event)
    assert re.findall(r'<lcm_user from="(.*?)">I pay', text_of(run.context()))[:2] == ["Ann", "B'en"]


@pytest.mark.parametrize("changed", [False, True])
def test_what_is_fetched_again_unchanged_is_recorded_and_kept(changed):
    page = "\n".join(prose(n, 1) for n in range(30))
    again = "\n".join(prose(n, 1) for n in range(30, 60)) if changed else page
    run = played(
        user("Go"),
        *step("fetch", page, url="a"),
        *work(25, 100),
        *step("fetch", again, url="a"),
        *work(25, 200),
    )
    hiders = [event.hidden_by[:4] for event in only(Reread, run.log)]
    assert (hiders, again in text_of(run.context())) == (([], False) if changed else (["sum_"], True))


def test_a_second_result_without_output_is_nothing_fetched_again():
    silent = [step("bash", "(Bash completed with no output)", command=f"grep {x} a.py") for x in "ab"]
    run = played(user("Go"), *silent[0], *work(25, 100), *silent[1])
    assert only(Cut, run.log) and not only(Reread, run.log)


def test_a_result_that_is_asked_for_again_is_not_shortened_again():
    page = "\n".join(prose(n, 1) for n in range(200))
    run = played(user("Go"), *step("fetch", page, url="a"), *step("fetch", page, url="a"), budget=16_000)
    assert [message["content"] == page for message in run.context() if message["role"] == "tool"] == [
        False,
        True,
    ]
    assert [event.hidden_by for event in only(Reread, run.log)] == ["reduction:repetitive"]


@pytest.mark.parametrize(("minutes", "cuts"), [(4, 0), (6, 1)])
def test_a_lapsed_cache_is_the_moment_to_cut(minutes, cuts):
    run, events = (
        Run(Settings(budget=8000)),
        events_of([user("Go"), *work(11), assistant("Done."), user("More")]),
    )
    for event in [*events[:-1], structs.replace(events[-1], at=events[-2].at + minutes * 60_000)]:
        run.add(event)
    run.context()
    assert len(only(Cut, run.log)) == cuts


def test_dense_text_counts_for_more_and_prose_and_code_do_not():
    noise = random.Random(0).randbytes(3000)
    numbers = ",".join(str(value * 39) for value in noise)
    for dense in (noise.hex(), base64.b64encode(noise).decode(), numbers):
        assert tokens(dense) + surplus(dense) > 2.3 * tokens(dense)
    rows = json.dumps([{"id": value, "x": value / 255, "ok": True} for value in noise])
    assert surplus(rows) > 0.6 * tokens(rows) and surplus("🚀" * 100) > 150
    assert surplus(prose(0)) == surplus(Path(evolve.__file__).read_text()) == 0
    run = Run(Settings(budget=8000))
    for event in events_of(
        [chat for n in range(30) for chat in (user(numbers[n : n + 1500]), assistant("Yes"))]
    ):
        run.add(event)
        assert len(re.findall(r"\d{1,3}|,", text_of(run.context()))) <= 8000


@pytest.mark.parametrize("turns", [12, 60, 400])
def test_a_backlog_of_dense_text_is_cut_to_the_budget_at_once(turns):
    noise, run = random.Random(0), Run(Settings(budget=8000))
    said = (",".join(str(value * 39) for value in noise.randbytes(300)) for _ in range(turns))
    for event in events_of([chat for row in said for chat in (assistant("Go on"), user(row))]):
        run.add(event)
    assert 1000 < len(re.findall(r"\d{1,3}|,", text_of(run.context()))) <= 8000


def test_a_hosts_usage_corrects_the_budget(home):
    counted = []
    with Sidecar(budget=8000) as sidecar:
        chat = Chat(sidecar)
        for n in range(30):
            items = chat.prompt(f"Topic {n}?")
            counted.append(
                sum(len(item["message"]["content"]) if "message" in item else 700 for item in items) // 2
            )
            chat.add("assistant", [text(prose(n, 30)[:1390])], usage={"input": counted[-1] + 5000})
    assert 5000 < max(counted) <= 8000 and only(Cut, Log(home).read("openclaw:s"))


def test_a_host_is_shown_whole_what_its_agent_asks_for_again(home):
    page = "\n".join(prose(n, 1) for n in range(200))
    with Sidecar(budget=16_000) as sidecar:
        chat = Chat(sidecar)
        chat.prompt("Go")
        shown = [chat.run("grep -r cart docs", page) for _ in range(2)]
        chat.reply()
        for n in range(16):
            items = chat.turn(f"Topic {n}?", prose(n, 50))
    assert [text == page for text in shown] == [False, True]
    assert len(only(Reread, Log(home).read("openclaw:s"))) == 1
    assert page[:1000] in said(items).partition("Fetched again")[2]
