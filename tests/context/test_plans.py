import pytest

from tests.context.test_carrying_on import DESIGN, notes
from tests.support.chats import assistant, step, user


@pytest.mark.parametrize("tool", ["get_plan_details", "search_plans", "change_plan", "todoist_add"])
def test_another_kind_of_plan_is_not_the_agents(tool):
    own = step("mcp__host__update_plan", "ok", plan=[{"step": "Compare offers"}])
    state = notes(*own, *step(tool, "Approved", plan="Unlimited Plus"), *step(tool, "[]", items=["roaming"]))
    assert "Compare offers" in state and "Unlimited" not in state and "roaming" not in state


@pytest.mark.parametrize(
    ("answer", "approved"),
    [
        ("Plan approved. Switching modes.", True),
        ("Yes, do that.", True),
        ('{"status": "approved"}', True),
        ('{"approved": false}', False),
        ("The plan was not approved.", False),
        ("No, I reject this plan.", False),
    ],
)
def test_a_plan_is_approved_if_its_result_says_so(answer, approved):
    assert ("was approved" in notes(*step("submit_plan", answer, plan=DESIGN))) == approved


def test_a_plan_that_was_only_sent_waits_for_the_users_next_message():
    sent = step("submit_plan", "Sent for review.", plan=DESIGN)
    assert "was approved" not in notes(
        *sent, user("No, I reject this plan."), assistant("Fine."), user("yes")
    )
    assert "was approved" in notes(*sent, user("Yes, go ahead."))
