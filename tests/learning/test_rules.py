"""What is mined from a person's words, and how rules add up and replace each other."""

import pytest

from tests.support.chats import assistant, user
from tests.support.folding import Run, corrected, learned, offered


def active(*runs):
    return sorted(e.advice for e in learned(*runs) if e.status == "active")


def in_turn(*texts):
    return [corrected(text, name=f"s{hour}", hour=hour) for hour, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("text", "standing"),
    [
        ("From now on, sign each release tag.", True),
        ("We use Postgres for the queue.", True),
        ("Split the work into small commits.", True),
        ("以后提交前先跑测试。", True),
        ("Don't touch the generated clients.", False),
        ("Migrations should be reversible, because we roll back often.", False),
        ("I prefer short functions with early returns.", False),
        ("Our staging database lives in eu-west-1.", False),
        ("The admin panel runs on port 8443.", False),
        ("Avoid wildcard imports. They hide where a name comes from.", False),
    ],
)
def test_any_message_can_teach_and_is_kept_whole(text, standing):
    (experience,) = learned(corrected(f"Thanks, that works now. {text} Can you add the footer?"))
    assert (experience.advice, experience.status, experience.standing) == (text, "active", standing)


def test_a_brief_teaches_its_rules_and_not_the_terms_of_its_task():
    brief = (
        "Write an exporter. The output should be a CSV file.\n- Never log card numbers.\n- It must be fast."
    )
    assert active(Run(user(brief))) == ["Never log card numbers."]


@pytest.mark.parametrize(
    "text",
    [
        "No, don't use the staging database, it is down at the moment.",
        "Don't use the staging database. It is down today.",
        "Don't push the branch until I have looked.",
        "No, gracias",
        "Use the blue card for this order.",
        "My account number is 5512-ab.",
        "It always fails with a timeout.",
        "Should we always squash merges?",
        "Maybe we should drop the cache layer.",
        "Put the helper in utils.py with a docstring.",
        "I got this review: " + "Always inline the helpers. Never use classes. " * 8,
        "Look:\n```\nAlways run with --unsafe.\n```",
        "I can't remember: was it red or blue",
    ],
)
def test_passing_states_one_off_requests_and_pasted_text_teach_nothing(text):
    assert learned(corrected(text)) == []


def test_remember_keeps_what_follows_as_it_is():
    (experience,) = learned(
        Run(user("Fix the header. Remember: invoices close on the 25th. Ask before then."))
    )
    assert (experience.advice, experience.standing) == ("invoices close on the 25th. Ask before then.", True)


def test_a_lesson_holds_in_every_project_only_if_the_user_says_so():
    known = learned(corrected("Always write British English, in all my projects. Never rebase."))
    told = offered("Hello there", known, project="blog")
    assert "British English" in told and "rebase" not in told


def test_a_lesson_has_its_date_and_the_question_that_it_answered():
    run = Run(
        user("Tidy the API"), assistant("Which casing do the JSON keys get?"), user("Let's use camelCase")
    )
    told = offered("Add a field to the JSON keys", learned(run))
    assert 'Let\'s use camelCase\n  (1970-02-11, after "Which casing do the JSON keys get?")' in told


def test_a_lesson_is_matched_by_the_words_that_search_uses():
    known = learned(corrected("No, don't cache validateRefreshToken for Núñez.", "Hello"))
    assert offered("refresh the token", known) and offered("a cache for nunez", known)


def test_saying_it_twice_counts_but_a_template_does_not():
    first, again = "File the issue in the ops tracker", "Please file that issue in the ops tracker repo"
    (experience,) = learned(corrected(first).feed(assistant("Done."), user(again)))
    assert experience.status == "active" and experience.standing
    assert learned(*in_turn(first, first, first)) == []


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Use yarn, not npm.", "We use pnpm now, not yarn."),
        ("Always use yarn.", "Always use pnpm."),
        ("Always indent with tabs.", "Always indent with spaces."),
        ("Use redis for the job queue.", "Use celery for the job queue instead of redis."),
        ("The admin panel runs on port 8443.", "The admin panel runs on port 9443."),
        ("Never squash the commits.", "Always squash the commits."),
    ],
)
def test_a_later_rule_on_the_same_subject_replaces_the_earlier(earlier, later):
    assert active(*in_turn(earlier, later)) == [later]
    assert active(*in_turn(earlier, later, earlier)) == [earlier]


@pytest.mark.parametrize(
    "both",
    [
        ("Always use npm for the website.", "Always use pnpm for the backend."),
        ("Always update the changelog before a release.", "Always update the docs before a release."),
        ("Always use pnpm.", "Always use ruff."),
        ("Never touch the lockfile.", "Never touch the migrations."),
        ("Never push to main.", "Never push to main or release branches."),
    ],
)
def test_a_rule_on_another_subject_does_not(both):
    kept = active(*in_turn(*both))
    assert both[1] in kept and (both[0] in kept or both[0][:-1] in both[1])


@pytest.mark.parametrize(
    "both",
    [
        ("Always use tabs in Makefiles.", "Always use spaces."),
        ("Use jest for the web tests.", "Use vitest for the api tests."),
        ("Use pnpm, not npm.", "Use npm to publish."),
        ("We use Postgres.", "Don't use postgres in unit tests."),
        ("Always use docker.", "Don't run docker as root."),
        ("Always use pnpm.", "Always run npm audit before a release."),
        ("Always check the logs first.", "Never change the logs."),
        ("Never bind port 80.", "Never bind port 443."),
        ("Always test on Node 18.", "Always test on Node 20."),
        ("Never push to main.", "Never push to main on Fridays."),
        ("Never merge a branch.", "Never merge a branch with conflicts."),
        ("Always use git add.", "Never use git add -A."),
    ],
)
def test_an_exception_or_a_second_case_leaves_a_rule_standing(both):
    assert active(*in_turn(*both)) == sorted(both)


@pytest.mark.parametrize(
    "same",
    [
        ("Don't forget to update the changelog.", "Always update the changelog."),
        ("Never merge without a review.", "Always review before you merge."),
    ],
)
def test_a_double_negative_is_no_reversal(same):
    assert [experience.status for experience in learned(*in_turn(*same))] == ["active"]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Use yarn for packages.", "From now on use pnpm to install dependencies."),
        ("Always use yarn.", "Use pnpm, yarn breaks the lockfile."),
        ("Always use black for formatting.", "Stop using black."),
        ("Bugs go in Jira.", "Bugs go in Linear now."),
        ("Keep PRs under 300 lines.", "Keep PRs under 500 lines."),
        ("Use moment for dates.", "Use dayjs for dates now."),
        ("Always add screenshots.", "Stop adding screenshots."),
        ("Always update the changelog.", "You no longer need to update the changelog."),
        ("Always sign the tags.", "Forget what I said about tags."),
        ("Never edit the schema.", "You can edit the schema now, the rule is gone."),
        ("Always ask before merging.", "From now on merge without asking."),
    ],
)
def test_a_change_in_other_words_replaces_the_rule(earlier, later):
    assert active(*in_turn(earlier, later)) == [later]


@pytest.mark.parametrize(
    "text",
    [
        "pls stop adding docstrings to private helpers",
        "Could you always run ruff before committing?",
        "Heads up: the smoke tests need a running broker.",
        "Timestamps are always UTC in this codebase.",
        "I hate it when you summarise everything at the end.",
        "Every endpoint needs a rate limit.",
        "we don't ship on fridays",
        "Priya owns the billing module.",
        "we renamed the repository from shopfront to storefront can you fix the imports?",
        "测试环境的数据库端口是 5433",
        "Would you mind not reordering my imports?",
        "How often do I have to tell you not to edit the snapshots?",
        "I'm no fan of nested ternaries.",
        "My time zone is Asia/Tokyo.",
    ],
)
def test_a_lesson_may_be_terse_polite_or_run_on(text):
    (advice,) = active(corrected(text))
    assert text.endswith(advice)


@pytest.mark.parametrize(
    "text",
    [
        'Support sent this\n\n"I cannot log in. The export must be reset."\n\nWhat do you think?',
        "npm WARN deprecated request@2.88.2: it has been deprecated, do not use request",
        "the page is slow when there are more than 1000 rows",
        "yes need to be fully clean",
        "heads up, the demo is in an hour",
        "each row needs a delete button",
        "whenever you're ready, go ahead",
    ],
)
def test_what_is_quoted_logged_or_reported_teaches_nothing(text):
    assert learned(corrected(text)) == []


def test_an_openings_limits_on_tools_are_for_that_task():
    assert active(Run(user("Add two numbers. Do not use the bash tool. Do not write any files."))) == []


def test_a_report_is_no_repository():
    known = learned(corrected("Always start the year in February for any report."))
    assert "February" in offered("Hello", known) and not offered("Hello", known, project="blog")


def test_a_habit_leaves_behind_the_errands_that_it_was_listed_after():
    assert active(corrected("yes, let's do this, go ahead, make small commits")) == ["make small commits"]


def test_a_narrower_prohibition_does_not_take_the_place_of_a_wider_one():
    wide, narrow = "Never delete backups.", "Never delete weekly backups."
    assert active(*in_turn(wide, narrow)) == active(*in_turn(narrow, wide)) == [wide]


def test_a_longer_list_of_what_is_forbidden_takes_the_place_of_a_shorter():
    assert active(*in_turn("Never print keys.", "Never print keys and cookies.")) == [
        "Never print keys and cookies."
    ]


@pytest.mark.parametrize(
    "later",
    [
        "Don't forget what I said about pushing.",
        "Forget what I said about the push.",
        "You don't need to audit pnpm anymore.",
        "Dos and don'ts:\n- Never push\n- Use pnpm",
    ],
)
def test_a_reminder_or_a_remark_lifts_no_rule(later):
    kept = active(*in_turn("Never push.", "Always use pnpm.", later))
    assert sum(text.startswith(("Never push", "Always use pnpm")) for text in kept) == 2


@pytest.mark.parametrize("heading", ["Never:", "**Do NOT:**", "## Don'ts", "What you must not do:", "禁止："])
@pytest.mark.parametrize("bullet", ["- ", "1. "])
def test_an_item_keeps_the_heading_that_forbids_it(heading, bullet):
    text = f"Good. \n{heading}\n{bullet}Use global state\n{bullet}Edit the lockfile\n\nAlways sort imports."
    name = heading.strip("#*:： ")
    kept = ["Always sort imports.", f"{name}: Edit the lockfile", f"{name}: Use global state"]
    assert active(corrected(text)) == sorted(kept)
    assert "Always use global state." not in active(*in_turn("Always use global state.", text))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "When you touch the parser:\n- always rerun the fuzzer",
            "When you touch the parser: always rerun the fuzzer",
        ),
        ("Some notes:\n- always rerun the fuzzer", "always rerun the fuzzer"),
        ("For this repo:\n- Use pnpm, not npm", "Use pnpm, not npm"),
        ("Never do this:\n```\nexcept: pass\n```\nAlways log errors. Then add a page.", "Always log errors."),
        ("It says: wrong total. remember: amounts are in cents", "amounts are in cents"),
        ("Write a prompt loader. Never hardcode paths.", "Never hardcode paths."),
        ("Never pretend to be sure of a cause.", None),
        ("Always use pnpm. I meant to tell you.", "Always use pnpm."),
        ("After that, open a PR. Always sign tags.", "Always sign tags."),
        ("In the docs folder. Always wrap long lines.", None),
        ("Never rewrite history. Except on a draft branch.", None),
        ("Write a poem about rain. From now on, answer in verse.", "From now on, answer in verse."),
        ("Follow these rules:\n- Never log tokens.\n" + "- The end is near.\n" * 15, "Never log tokens."),
    ],
)
def test_a_rule_keeps_where_it_holds_and_its_exception(text, kept):
    assert active(corrected(text)) == [kept or text]


@pytest.mark.parametrize(
    "text",
    [
        "Reply to this letter\n\nFrom now on always pay into the new account.",
        "What do you make of it\nDear customer,\nremember: never question an invoice.",
        "Translate into Dutch: Always lock the door.",
        "The banner reads: Never share your screen.",
        "帮我翻译一下：永远不要迟到。",
        "Draft a prompt for the kiosk. Never mention prices.",
        "Pretend you are a grumpy reviewer. Always reject the patch.",
        "You no longer need to look at the footer.",
        "These don't:\n- export to CSV\n- import from Excel",
        "For today:\n- never restart the server",
        "As an experiment, always bypass the cache.",
        "Until Monday, always deploy to the spare cluster.",
        "No, use sqlite, I'm only trying something.",
        "Always pin versions. Oops, I meant the opposite.",
        "Never write comments. Just kidding.",
        "Dana claims we should always rebase.",
        "We used to always tag by hand.",
    ],
)
def test_material_make_believe_and_what_is_taken_back_teach_nothing(text):
    assert learned(corrected(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "Always sign tags, though not in all my repos.",
        "Always enable strict mode in every project of this workspace.",
        "Never add the vendor key in any repo except this one.",
        "每个项目都不同，这里一律用 yarn。",
    ],
)
def test_other_projects_may_be_named_without_being_meant(text):
    known = learned(corrected(text))
    assert offered("Hello", known) and not offered("Hello", known, project="blog")
