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
