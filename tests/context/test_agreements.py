"""What was refused, answered or changed must not read as something else after a cut."""

import pytest

from evolve.folds.statements import reversal_in, sentences
from tests.context.test_carrying_on import debate, prose, seen, work
from tests.support.chats import assistant, step, user

BRIEF = user("Find out why the monthly report shows totals that are twice as high as they should be.")
PROPOSAL = assistant("The table has doubled rows. I propose to rebuild it from the dump. Shall I go ahead?")


@pytest.mark.parametrize(
    "reply",
    [
        "Let's not.",
        "Let's wait for the audit.",
        "Okay, that's too slow.",
        "Yeah I don't think so.",
        "Go with a view instead.",
        "Do that and we lose a day. No.",
        "好，先别动。",
    ],
)
def test_a_refusal_that_opens_like_a_yes_accepts_nothing(reply):
    context = seen(BRIEF, PROPOSAL, user(reply), *work(40))
    assert reply in context and "<lcm_notes>" in context and "user accepted" not in context


@pytest.mark.parametrize(
    "reply",
    [
        "yes, but don't commit",
        "ok, and don't forget the index",
        "OK, but don't commit yet",
        "Approved. Do not restart the server.",
        "Okay, I approve",
        "Let's proceed",
        "ok why not",
        "ok I think that makes sense",
        "sure, and the docs too please",
    ],
)
def test_a_yes_may_have_terms_or_take_its_time(reply):
    assert "that the user accepted" in seen(BRIEF, PROPOSAL, user(reply), *work(40))


def test_a_later_complaint_takes_no_yes_back():
    later = [assistant("Rebuilt."), user("The font is too small."), assistant("Changed.")]
    assert "user accepted" in seen(BRIEF, PROPOSAL, user("Yes please"), *later, *work(40))


def test_a_yes_that_is_taken_back_stands_with_that():
    back = [assistant("Checking the dump."), user("Wait, stop. Leave the table."), assistant("Stopped.")]
    notes = seen(BRIEF, PROPOSAL, user("Yes please"), *back, *work(40)).partition("<lcm_notes>")[2]
    assert "accepted" not in notes and "Yes please</lcm_user>\n<lcm_user>Wait, stop. Leave" in notes


@pytest.mark.parametrize(
    ("tool", "result", "is_theirs"),
    [
        ("AskUserQuestion", 'User has answered your questions: "Which engine?"="MariaDB".', True),
        ("question", '{"answers": ["MariaDB"]}', True),
        ("ask_user", "MariaDB", False),
    ],
)
def test_an_answer_through_a_tool_is_the_users(tool, result, is_theirs):
    context = seen(BRIEF, *step(tool, result, question="Which engine?"), *work(40))
    assert ("Which engine?</lcm_agent>\n<lcm_user>MariaDB</lcm_user>" in context) == is_theirs
    assert is_theirs or '<lcm_report task="ask the user">MariaDB' in context


def test_each_proposal_keeps_its_refusal():
    talk = [BRIEF]
    for choice in ("`redis` 7 for the queue", "`kafka` 3 for the audit trail"):
        talk += [assistant(f"We should use {choice}, because it must not lose data."), user("No, don't.")]
    context = seen(*talk, *debate(200))
    assert context.count("lose data.</lcm_agent>\n<lcm_user>No, don't.") == context.count("lose data") == 2


def test_a_choice_keeps_what_the_user_later_said_of_it():
    talk = [BRIEF, user("Use Hotel Aurora for the 9 speakers."), assistant("Fine."), user("Aurora is full.")]
    chatter = [(user(f"Look at {prose(n, 1)}"), assistant("Noted.")) for n in range(300)]
    context = seen(*talk, *(said for pair in chatter for said in pair))
    assert "Use Hotel Aurora" in context and "Aurora is full." in context


def test_a_sentence_keeps_the_heading_that_rejects_it():
    option = "Keep all scans for 5 years in `s3://ids`, since the venue requires it."
    context = seen(BRIEF, assistant(f"{prose(1, 9)}\n\n## Rejected\n\n{prose(2, 2)} {option}"), *debate(200))
    assert 0 < context.index("## Rejected") < context.index(option)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Use Slack for the speaker news.", "Use email instead of Slack for the sponsor news."),
        (
            "Use Stripe for card payments and keep invoices in Xero.",
            "Use Adyen instead of Stripe for card payments.",
        ),
    ],
)
def test_a_change_leaves_a_decision_on_another_matter(earlier, later):
    assert not reversal_in(sentences(later)[0]).undoes(sentences(earlier)[0])
