"""The jobs that a person comes to the page for, in Chromium."""

import re

from playwright.sync_api import expect

import evolve
from evolve.events import START, SessionStarted
from evolve.log.log import Log
from tests.support.chats import assistant, events_of, shell, user
from tests.support.living import record, statuses, teach
from tests.ui.test_page import click, go

FILLER = "".join(f"Line {n} says nothing much about anything.\n" for n in range(2000))


def subagent(home, name, parent):
    start = SessionStarted(id=START, host="test", project="shop", parent_id=parent, relation="subagent")
    Log(home).append(
        name, [start, *events_of([user("Count the files"), assistant("9"), assistant("Done")])[1:]]
    )


def test_sessions_can_be_told_apart_and_found_by_their_words(page, home):
    record(home, "a", user("yes"), assistant("With what?"), user("Repair the invoice export for Spain"))
    subagent(home, "a:1", "a")
    subagent(home, "orphan", "gone")
    record(home, "stub", assistant("Ready."))
    page.reload()
    expect(page.locator(".rows .title")).to_have_text(
        ["Repair the invoice export for Spain", "Count the files"]
    )
    click(page, "1 subagent")
    click(page, "Count the files")
    expect(page.get_by_role("link", name="subagent of another session")).to_be_visible()
    go(page, "/session?id=orphan")
    expect(page.locator("span", has_text="subagent of a session that is not stored")).to_be_visible()
    go(page, "/")
    page.get_by_label("Title, project or id").fill("spain repair")
    click(page, "Filter", "button")
    expect(page.locator(".rows .title")).to_have_count(1)


def test_a_hit_opens_on_its_match_between_its_neighbours(page, home):
    long = f"{FILLER}We migrated the ledger to Parquet.\n{FILLER}"
    record(
        home, "a", user("Tell me the whole story"), assistant(long), user("Thanks, the ledger migrated well")
    )
    for query in ("q=“migrating the ledger”", "q=migr.ted the&regex=1"):
        go(page, f"/search?{query}")
        expect(page.locator(".rows > li")).to_have_count(1)
        expect(page.locator(".rows .facts")).to_contain_text("Tell me the whole story")
        page.locator(".rows .title").click()
        expect(page.locator("mark#match")).to_be_in_viewport()
        expect(page.locator("mark#match")).to_contain_text("migrated")
        expect(page.get_by_text("Thanks, the ledger migrated well")).to_be_attached()


def test_errors_are_followed_across_pages_and_show_their_ends(page, home):
    quiet = [shell(f"echo {n}", str(n)) for n in range(60)]
    failing = shell("make", f"{FILLER}fatal: the very end", 2)
    record(
        home,
        "a",
        user("Build it all now"),
        shell("ls x", "gone", 1),
        quiet,
        user("No, that's wrong"),
        failing,
    )
    go(page, "/session?id=a")
    click(page, "Next error")
    page.wait_for_url(re.compile("mark=error"))
    page.keyboard.press("]")
    page.wait_for_url(re.compile("at=100"))
    page.keyboard.press("n")
    end = page.locator(".call.chosen [data-end]")
    expect(end).to_contain_text("fatal: the very end")
    at_end = "text => text.scrollTop > 0 && text.scrollTop + text.clientHeight >= text.scrollHeight - 2"
    page.wait_for_load_state()
    assert end.evaluate(at_end)
    click(page, "Read all")
    expect(page.locator("#text")).to_contain_text("fatal: the very end")
    page.wait_for_load_state()
    assert page.locator("#text").evaluate(at_end)


def test_a_shortened_result_says_whether_a_model_saw_it(page, home, cli):
    chats = [user("Read the log"), *shell("cat a.log", "INFO all is well\n" * 9000), assistant("Fine.")]
    record(home, "imported", chats)
    cli("compact", "imported", "--budget", 3000)
    with evolve.open() as memory, memory.session("live", budget=3000) as session:
        session.append(chats[:-1])
        session.context()
        session.append(chats[-1])
    for name, heading in (("imported", "What evolve would send"), ("live", "What the model saw")):
        [(id,)] = cli.sql(f"select distinct message_id from reductions where session_id = '{name}'")
        go(page, f"/message?id={id}")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()


def test_a_lesson_becomes_a_skill_and_a_double_click_decides_once(page, cli):
    teach()
    go(page, "/experiences")
    page.get_by_text("Add a lesson").click()
    page.get_by_label("What each task should know").fill("Amounts are in cents.")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.get_by_role("button", name="Add it").evaluate(
        "button => { button.click(); setTimeout(() => button.click()) }"
    )
    click(page, "Draft a skill from it", "button")
    expect(page.get_by_role("heading", name="amounts-cents")).to_be_visible()
    assert len(posts) == 2 and list(statuses(cli).values()) == ["proposed"]


def test_the_live_form_keeps_its_options_after_a_mistake(page):
    click(page, "Benchmark")
    page.get_by_label("Model", exact=True).fill(" ")
    page.get_by_label("Endpoint", exact=True).fill("http://127.0.0.1:9/v1")
    page.get_by_text("More options").click()
    page.get_by_label("Reducer").select_option("head-tail")
    page.get_by_label("Trials").fill("3")
    page.get_by_label("The provider bills me").check()
    click(page, "Start the live run", "button")
    expect(page.get_by_role("alert")).to_contain_text("model's name")
    expect(page.get_by_label("Reducer")).to_have_value("head-tail")
    expect(page.get_by_label("Trials")).to_have_value("3")


def test_each_budget_of_a_replay_can_be_explored(page, home):
    turns = [
        [user(f"Read part {n}"), shell(f"cat {n}", FILLER[n : n + 3000]), assistant("Read.")]
        for n in range(8)
    ]
    record(home, "a", turns)
    click(page, "Benchmark")
    page.get_by_label("Budgets in tokens").fill("2000 4000")
    click(page, "Start the replay", "button")
    page.get_by_role("navigation", name="Budgets").get_by_role("link", name="4,000").click()
    expect(page.locator("#ledger")).to_contain_text("at 4,000")
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.get_by_text("budget 4,000")).to_be_visible()
    expect(page.locator(".notice.warning")).to_have_count(0)
