import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.events import Boundary
from tests.support.chats import assistant, shell, step, user
from tests.support.folding import NPM_ERROR, Run, corrected, edit, learned, offered, switched_to_pnpm

ENGLISH, CHINESE = "No, use pnpm here, not npm", "不对，这里用 pnpm，不要用 npm"


def loop(count):
    return [shell("npm install", NPM_ERROR, 1) for _ in range(count)]


def test_a_reset_names_the_evidence_and_comes_once():
    run = Run(user("Go"), loop(3))
    (reset,) = run.ask()
    assert reset.type == "reset" and reset.sources == ("#2", "#4", "#6")
    assert all(part in reset.text for part in ("STRATEGY_RESET", "`npm install`", "EUNSUPPORTEDPROTOCOL"))
    assert run.ask() == []
    assert run.feed(loop(20)).injections == [reset]


def test_the_baseline_only_records():
    run = Run(user("Go"), loop(8), settings={"recipe": "baseline"})
    assert run.signals and not run.injections


def test_the_cooldown_spaces_resets():
    def resets(count):
        return len(
            Run(
                user("Go"), loop(count), assistant("."), settings={"stuck": {"resets_per_turn": 9}}
            ).injections
        )

    assert [resets(count) for count in (2, 3, 7, 8, 13, 40)] == [0, 1, 1, 2, 3, 3]


def test_the_cap_is_per_task():
    turn = [user("Again"), loop(8)]
    run = Run([turn] * 5)
    assert len(run.injections) == 3
    assert len(run.feed(Boundary(id="b", reason="new"), turn).injections) == 4


def test_a_reset_says_what_worked_before():
    known = learned(switched_to_pnpm())
    (reset,) = Run(user("Go"), loop(3), known=known).ask()
    assert "`pnpm install` worked" in reset.text and known[0].experience_id in reset.sources
    (other,) = Run(user("Go"), [shell("make", "error: no", 1)] * 3, known=known).ask()
    assert "pnpm" not in other.text


def test_a_one_off_repair_is_shown_only_for_its_error():
    failing = [shell("./check", "KeyError: 'region'", 1) for _ in range(3)]
    known = learned(Run(user("Go"), failing, edit(path="conf/app.toml"), shell("./check", "ok")))
    assert "editing app.toml" in Run(user("Go"), failing, known=known).ask()[0].text
    assert offered("run ./check", known) == ""


@pytest.mark.parametrize("correction", [ENGLISH, CHINESE])
@pytest.mark.parametrize(
    "task",
    ["install the dependencies", "add lodash", "Add the zod package", "安装依赖", "添加 lodash", "npm ci"],
)
def test_a_correction_is_offered_for_a_similar_task(correction, task):
    assert "pnpm" in offered(task, learned(corrected(correction)))


@pytest.mark.parametrize("correction", [ENGLISH, CHINESE])
@pytest.mark.parametrize(
    "task",
    ["Fix the typo in the README", "add a logout button", "add pagination", "修改首页的标题", "yes", ""],
)
def test_and_not_for_another(correction, task):
    assert offered(task, learned(corrected(correction), switched_to_pnpm(name="b"))) == ""


def test_a_correction_is_found_by_its_own_request():
    known = learned(corrected("No, amounts should round half up", request="Write the invoice export"))
    assert "half up" in offered("Update the invoice export", known)
    assert offered("Write the login page", known) == ""


def test_project_platform_and_tools_must_suit():
    known, task = learned(switched_to_pnpm(platform="linux")), "Install the dependencies"
    assert offered(task, known, platform="linux")
    assert not offered(task, known, platform="win32")
    assert not offered(task, known, project="blog")
    assert not offered(task, known, settings={"evolution": {"enabled": False}})
    assert not Run([step("search", f"{i}", query=f"{i}") for i in range(20)], user(task), known=known).ask()


@pytest.mark.parametrize("padding", [0, 16])
def test_a_request_gets_three_at_most_and_a_task_and_its_brief_keep_to_their_room(padding):
    rules = [
        f"{start} let tests touch shard{start[0]}{i} {'or whatever ' * padding}"
        for start in ("Never", "Don't")
        for i in range(40)
    ]
    known = learned(*(corrected(rule, name=rule) for rule in rules))
    run = Run([[user("Fix the tests"), assistant("Done.")]] * 20, known=known)
    brief, *others = run.injections
    assert brief.occasion == "brief" and 1700 < len(brief.text) <= 2000 and "Don't" not in brief.text
    assert max(len(injection.sources) for injection in others) == 3
    assert 3500 < sum(len(injection.text) for injection in others) <= 4000
    shown = [source for injection in run.injections for source in injection.sources]
    assert len(shown) == len(set(shown))
    assert len(run.feed(Boundary(id="b", reason="new"), user("Fix the tests")).ask()) == 2


def test_an_unrelated_request_gets_only_the_brief():
    checks = Run(user("Go"), edit(), shell("make lint", "ok"), shell("make test", "ok"), name="c")
    known = learned(corrected("Never force-push."), corrected(ENGLISH, name="b"), checks)
    (brief,) = Run(user("Fix the typo in the footer"), known=known).ask()
    assert [line for line in brief.text.split("\n") if line.startswith("- ")] == [
        "- The user said: Never force-push.",
        "- Checks that worked here: `make test`, `make lint`",
    ]


@pytest.mark.parametrize(
    ("rule", "touch"),
    [
        ("Don't touch the default ssh config.", step("read", "Host *", path="/home/a/.ssh/config")),
        ("Don't touch the default ssh config.", shell("ssh build-box uptime", "up")),
        ("No, don't edit schema.sql by hand.", edit(path="db/schema.sql")),
        ("No, don't edit schema.sql by hand.", shell("cat db/schema.sql", "create")),
        ("Don't put fixtures under vendor/ again.", edit(path="/shop/vendor/a.py")),
        ("Don't run git push without asking.", shell("git add -A && git push", "ok")),
    ],
)
def test_a_lesson_arrives_once_when_its_command_or_file_is_first_touched(rule, touch):
    run = Run(
        user("Carry on"), shell("git commit -m a", "ok"), edit(), known=learned(corrected(rule, "Hello"))
    )
    assert run.ask() == [] and run.injections == []
    (told,) = run.feed(touch).ask()
    assert told.occasion == "touch" and rule.removeprefix("No, ") in told.text
    assert run.feed(touch).ask() == []


def test_experiences_are_fetched_only_for_a_new_request_or_a_touch():
    run = Run(user("Go"), shell("ls", "a"))
    assert run.coach.advise(run.settings, lambda: pytest.fail("fetched")) == []


PIECES = [
    loop(1),
    loop(3),
    shell("pnpm install", "ok"),
    shell("make test", "ok"),
    shell("sleep 5"),
    edit(),
    user(ENGLISH),
    user("Install the dependencies"),
    assistant("Done?"),
    Boundary(id="b", reason="new"),
    Boundary(id="b", reason="interrupt"),
]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_a_resume_anywhere_changes_nothing(pieces):
    known = learned(switched_to_pnpm())
    straight, resumed = Run(pieces, known=known), Run(pieces, known=known, resumed=True)
    assert (straight.found, straight.injections) == (resumed.found, resumed.injections)
    assert (straight.learner, straight.coach) == (resumed.learner, resumed.coach)
    assert straight.detector == resumed.detector


def test_state_stays_small():
    run = Run(user("长" * 1_000_000))
    for i in range(600):
        run.feed(shell(f"tool{i} {'x' * 300}", f"error: {i} " + "错" * 700, i % 2), edit(i, "p" * 5000))
    run.feed(shell("a" * 1_000_000, "error: " + "1a" * 1_000_000, 1))
    assert len(msgspec.msgpack.encode([run.detector, run.learner, run.coach])) < 200_000
