import pytest

from evolve.events import Reread
from tests.context.test_carrying_on import played, prose, work
from tests.support.chats import shell, step, user
from tests.support.contexts import text_of
from tests.support.transcripts import only

LINE = "Todos have been modified successfully. Ensure that you continue to use the list to track your work."


def twice(tool, output, *later, **arguments):
    first, second = (step(tool, output, **arguments) for _ in range(2))
    return played(user("Go"), *first, *work(25, 100), *second, *later, *work(25, 200))


@pytest.mark.parametrize(
    ("tool", "output", "counts"),
    [
        ("TodoWrite", LINE, False),
        ("EnterPlanMode", LINE, False),
        ("mcp__chat__send_message", LINE, False),
        ("fetch", f"<system-reminder>\n{LINE}\n</system-reminder>", False),
        ("fetch", LINE, True),
        ("getLatestUpdate", LINE, True),
        ("settings", LINE, True),
    ],
)
def test_a_receipt_that_comes_again_was_not_fetched_again(tool, output, counts):
    assert bool(only(Reread, twice(tool, output).log)) == counts


@pytest.mark.parametrize(("command", "kept"), [("sed -i s/a/b/ a.md", False), ("sed -i s/a/b/ b.md", True)])
def test_a_file_is_kept_until_a_command_rewrites_it(command, kept):
    run = twice("read", prose(-1, 12), *shell(command), path="a.md")
    assert ("Fetched again" in text_of(run.context())) == kept
