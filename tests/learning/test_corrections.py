import pytest

from evolve.events import Boundary, Correction, Message, Text
from evolve.learning.corrections.cues import _CUES, cues_in
from evolve.learning.corrections.wording import asserted
from evolve.learning.findings import Corrected
from tests.support.chats import assistant, shell, step, user
from tests.support.folding import Run, corrected, edit


@pytest.mark.parametrize(
    "text",
    [
        "No, use pnpm here, not npm",
        "That's not what I asked for",
        "you forgot the migration",
        "Don't touch the lockfile",
        "dont add comments",
        "please undo that",
        "It still fails",
        "why did you delete the fixture?",
        "hmm, but isn't that handled by the router?",
        "I said tabs",
        "Thanks. Shouldn't the id be a string?",
        "Now the menu doesn't open",
        "but the queue is drained by the worker",
        "I'd prefer dataclasses over dicts",
        "You hardcoded the path",
        "There's no such flag",
        "Leave the public API alone",
        "Not in main! Use a branch",
        "我只让你改标题",
        "注释请用中文，不要英文",
        "你写的脚本跑不通",
        "下次先跑测试",
        "不对，这里用 pnpm，不要用 npm",
        "你改错文件了",
        "还是报错",
        "别动配置文件",
        "我的意思是只改前端",
    ],
)
def test_corrections(text):
    assert [(found.seq, found.text) for found in corrected(text).findings(Corrected)] == [(2, text)]


@pytest.mark.parametrize(
    "text",
    [
        "No problem, carry on",
        "no, thanks",
        "Now add a logout button",
        "Notes go in the wiki",
        "Don't forget to commit",
        "Add an undo button",
        "why not both?",
        "but how is it cached?",
        "Warn if the checksum is wrong",
        "Make sure the old client still gets a reply",
        "I'd prefer the morning slot",
        "You mentioned a cache earlier, tell me more",
        "That fixed it, thanks",
        "Revert button should be blue",
        "你没问题的话就继续",
        "如果格式不对就跳过",
        "是我看错了",
        "Explain this:\n```\nNo, that's wrong\n```",
        'Make the dialog say "That is wrong, try again"',
        "不错，继续",
        "好的，别担心",
        "请添加一个登录页面",
        "这样对不对？",
        "是不是这个文件？",
    ],
)
def test_other_messages(text):
    assert corrected(text).findings(Corrected) == []


def test_an_opening_message_has_nothing_to_correct():
    assert Run(user("Don't touch the lockfile")).findings(Corrected) == []


def test_no_may_answer_a_question():
    assert Run(user("Go"), assistant("Shall I push?"), user("no")).findings(Corrected) == []


def test_harness_and_tool_text_never_count():
    reminder = Message(id="r", role="user", origin="harness", blocks=(Text("No, that's wrong."),))
    assert Run(user("Go"), shell("cat notes", "No, that's wrong."), reminder).findings(Corrected) == []


@pytest.mark.parametrize(
    ("stop", "cue"),
    [
        (Boundary(id="b", reason="interrupt"), "interrupt"),
        (step("bash", "The user doesn't want to proceed with this tool use.", command="make"), "rejection"),
    ],
)
def test_stopping_the_agent_lends_weight_to_a_weak_cue(stop, cue):
    start, text = [user("Go"), assistant("Going.")], user("try the staging host instead")
    assert Run(start, text).findings(Corrected) == []
    assert cue in Run(start, stop, text).findings(Corrected)[0].cue
    assert Run(start, stop, user("continue")).findings(Corrected) == []


@pytest.mark.parametrize(
    "text", ["Amounts are in cents", "Amounts are in cents. " * 1000], ids=["short", "long"]
)
def test_an_explicit_correction_needs_no_cue(text):
    run = corrected(text).feed(Correction(id="c", text=text))
    assert run.findings(Corrected) == [Corrected(2, text, True, "explicit")]


@pytest.mark.parametrize("text", ["the chart doesn't load", "图表不显示了", "$ make\nerror: no such target"])
def test_a_fault_that_follows_an_edit_is_the_agents(text):
    assert Run(user("Go"), edit(), assistant("Done."), user(text)).findings(Corrected)
    assert corrected(text).findings(Corrected) == []


def test_a_request_for_help_with_an_error_is_a_new_task():
    text = "Can you look into this?\nerror: no such target"
    assert Run(user("Go"), edit(), assistant("Done."), user(text)).findings(Corrected) == []


def test_words_after_a_long_paste_are_read():
    assert corrected("$ make\n" + "compiling a module\n" * 100 + "\nyou forgot the header").findings(
        Corrected
    )


@pytest.mark.parametrize(("cue", "example"), [(cue, example) for cue in _CUES for example in cue.examples])
def test_each_cue_finds_its_examples(cue, example):
    assert cues_in(asserted(example)).get(cue.name) == cue.weight
