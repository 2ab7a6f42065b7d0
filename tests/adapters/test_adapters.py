"""The adapters in their real frameworks, against a provider that refuses what the real ones do."""

import base64
import json

import agents
import pydantic_ai
import pytest
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import HumanMessage
from pydantic import BaseModel
from pydantic_ai.capabilities import AbstractCapability, Capability

import evolve
from evolve.adapters.openai_agents import EvolveHooks
from tests.adapters.errands import PROMPT, assert_errands_done, errand, look, said, show_year, stored
from tests.adapters.frameworks import (
    CLAUDE,
    GPT,
    OLDER_CLAUDE,
    langgraph,
    langgraph_v1,
    openai_agents,
    own_graph,
    pydantic,
)
from tests.support.dialects import STEPS, assert_accepted
from tests.support.model import Call, Refusal

PAIRS = [(openai_agents, GPT), (pydantic, CLAUDE), (pydantic, GPT), (langgraph, CLAUDE), (langgraph, GPT)]
pytestmark = pytest.mark.filterwarnings("ignore:.*model.*is deprecated")
each = pytest.mark.parametrize(("framework", "model"), PAIRS)
PNG = b"\x89PNG\xfb\xff\xfe"
ENCODED = base64.b64encode(PNG).decode()


class Answer(BaseModel):
    day: str


@pytest.mark.parametrize(
    ("framework", "model", "keeps"),
    [
        *((*pair, keeps) for pair in PAIRS for keeps in (False, True)),
        (pydantic, OLDER_CLAUDE, False),
        (langgraph, OLDER_CLAUDE, False),
        (langgraph_v1, CLAUDE, True),
        (langgraph_v1, GPT, False),
        (own_graph, CLAUDE, True),
    ],
)
def test_runs_of_each_kind_go_on_from_each_other(provider, memory, home, framework, model, keeps):
    ask = framework(memory.session("dates"), model, keeps=keeps)
    assert ask(errand(provider, 1901)) == ask(errand(provider, 1911), "async") == "Done."
    # As after a restart, whatever history the framework keeps now lacks the first runs.
    ask = framework(memory.session("dates"), model, keeps=keeps)
    assert ask(errand(provider, 1921), "streamed") == "Done."
    assert_errands_done(provider, home, [1901, 1911, 1921])
    provider.replies.append("Yes.")
    assert ask("Sure?") == "Yes." and said(home)[-3:] == ["Done.", "Sure?", "Yes."]
    assert stored(home, abandoned=True) == ([], [])


@each
@pytest.mark.parametrize("keeps", [False, True])
def test_a_request_that_failed_is_not_said_twice(provider, memory, home, framework, model, keeps):
    ask = framework(memory.session("dates"), model, keeps=keeps)
    provider.replies += ["Hello.", Refusal("overloaded"), "Monday."]
    ask("Hi")
    with pytest.raises(Exception, match="overloaded"):
        ask("Which day?")
    ask("Which day?")
    # These two put a request into their own history before it is answered, so there it was asked twice.
    asked = 2 if keeps and framework is not pydantic else 1
    assert said(home) == [PROMPT, "Hi", "Hello.", *["Which day?"] * asked, "Monday."]


@each
def test_a_reply_that_is_clipped_is_still_taken(provider, memory, framework, model):
    ask, long = framework(memory.session("dates"), model), "and so on\n" * 3000
    provider.replies += [[long, Call("lcm_grep", {"pattern": "nothing"}, "call_big")], long, "Done."]
    assert (ask("Talk"), ask("Stop")) == (long, "Done.")
    assert "and so on" in provider.read[1] and not any(long in text for text in provider.read)
    # By its id, OpenAI would take the item as it first was.
    sent = json.dumps(provider.requests[1].body)
    assert "call_big" in sent and not any(name in sent for name in ("rs_0", "msg_0_0", "fc_0_1"))


@each
def test_instructions_that_change_replace_the_old_ones(provider, memory, home, framework, model):
    provider.replies += ["Hello.", "Hello again."]
    for day in ("Monday", "Tuesday"):
        framework(memory.session("dates"), model, prompt=f"It is {day}.")("Hi")
    assert provider.read[1].split("\n") == ["It is Tuesday.", "Hi", "Hello.", "Hi"]
    assert said(home) == ["It is Monday.", "Hi", "Hello.", "Hi", "Hello again."]


@each
def test_images_are_sent_again_in_a_later_run(provider, memory, framework, model):
    provider.replies += ["A dot.", "Red."]
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{ENCODED}", "detail": "auto"}
    question = {
        openai_agents: [{"role": "user", "content": [{"type": "input_text", "text": "What?"}, image]}],
        pydantic: ["What?", pydantic_ai.BinaryContent(PNG, media_type="image/png")],
        langgraph: [
            {"type": "text", "text": "What?"},
            {"type": "image", "base64": ENCODED, "mime_type": "image/png"},
        ],
    }[framework]
    for asked in (question, "Its colour?"):
        framework(memory.session("dates"), model)(asked)
    assert [json.dumps(request.body).count(ENCODED) for request in provider.requests] == [1, 1]


def test_one_session_passes_through_every_framework_and_dialect(provider, memory):
    for year, (framework, model) in enumerate([*PAIRS[:2], PAIRS[4], PAIRS[0]], 1901):
        provider.replies += [look(year), f"Saw {year}."]
        framework(memory.session("dates", budget=30_000), model)(f"See {year}")
    assert all(show_year(year) in provider.read[-1] for year in range(1901, 1905))
    for dialect in STEPS:
        assert_accepted(memory.session("dates", dialect=dialect, budget=30_000).context(), dialect)


def test_a_closed_session_is_an_error(provider, memory):
    (session := memory.session("dates")).close()
    with pytest.raises(evolve.InvalidInput, match="closed"):
        langgraph(session, CLAUDE)("Hi")


def test_agents_results_are_stored_when_the_turns_run_out(provider, memory, home):
    provider.replies += [look(1901), "Done."]
    ask = openai_agents(memory.session("dates"), GPT)
    with pytest.raises(agents.MaxTurnsExceeded):
        ask("Look", max_turns=1)
    ask("Go on")
    assert said(home) == [PROMPT, "Look", "show_year", "1901", "Go on", "Done."]


def test_agents_hand_off_within_the_session_and_run_as_tools_outside_it(provider, memory, home):
    aide, clerk = (
        agents.Agent(name, instructions=f"Be the {name}.", model=GPT) for name in ("aide", "clerk")
    )
    ask = openai_agents(
        memory.session("dates"), GPT, tools=[aide.as_tool("aide", "Helps.")], handoffs=[clerk]
    )
    provider.replies += [Call("aide", {"input": "Help"}), "Helped.", Call("transfer_to_clerk", {}), "Done."]
    assert ask("Go") == "Done."
    assert provider.read[1] == "Be the aide.\nHelp" and provider.read[3].startswith("Be the clerk.\nGo\n")
    assert said(home)[1:] == ["Go", "aide", "Helped.", "transfer_to_clerk", '{"assistant": "clerk"}', "Done."]


def test_agents_own_filter_is_given_the_context(provider, memory, home):
    def remind(call):
        call.model_data.input.append({"role": "user", "content": "Be brief."})
        return call.model_data

    hooks, agent = EvolveHooks(memory.session("dates")), agents.Agent("Dates", model=GPT)
    for word in ("One", "Two"):
        provider.replies.append("Yes.")
        config = hooks.config(agents.RunConfig(call_model_input_filter=remind))
        agents.Runner.run_sync(agent, word, hooks=hooks, run_config=config)
    assert provider.read[1] == "One\nYes.\nTwo\nBe brief." and said(home) == ["One", "Yes.", "Two", "Yes."]


@pytest.mark.parametrize("framework", [pydantic, langgraph])
def test_structured_output_with_a_retry_is_stored_to_its_last_result(provider, memory, home, framework):
    tool, options = {
        pydantic: ("final_result", {"output_type": pydantic_ai.ToolOutput(Answer)}),
        langgraph: ("Answer", {"response_format": ToolStrategy(Answer)}),
    }[framework]
    ask = framework(memory.session("dates"), OLDER_CLAUDE, **options)
    provider.replies += [Call(tool, {}), Call(tool, {"day": "Monday"}), Call(tool, {"day": "Friday"})]
    assert (ask("Which day?").day, ask("And then?").day) == ("Monday", "Friday")
    step = ["assistant", "tool"]
    assert [m.role for m in stored(home)[0]] == ["system", "user", *step, *step, "user", *step]
    assert "required" in provider.read[1] and "No result" not in provider.read[2]


def test_pydantic_results_are_stored_at_a_limit_and_keep_their_files(provider, memory, home):
    def picture():
        return [{"size": 1}, pydantic_ai.BinaryContent(PNG, media_type="image/png")]

    provider.replies += [Call("picture", {}), "A dot."]
    ask = pydantic(memory.session("dates"), CLAUDE, toolsets=[pydantic_ai.FunctionToolset([picture])])
    with pytest.raises(pydantic_ai.UsageLimitExceeded):
        ask("Look", usage_limits=pydantic_ai.UsageLimits(request_limit=1))
    ask("Go on")
    assert said(home) == [PROMPT, "Look", "picture", '{"size":1}', "Go on", "A dot."]
    assert json.dumps(provider.requests[1].body).count(ENCODED) == 1


@pytest.mark.parametrize("framework", [pydantic, langgraph])
def test_what_others_add_to_one_request_is_sent_and_not_stored(provider, memory, home, framework):
    class Remind(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            note = pydantic_ai.ModelRequest.user_text_prompt("Be brief.")
            request_context.messages = [*request_context.messages, note]
            return request_context

    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("Be brief.")]))

    options = {"capabilities": [Remind()]} if framework is pydantic else {"middleware": [remind]}
    provider.replies += [look(1901), "Done."]
    framework(memory.session("dates"), GPT, **options)("Look")
    assert [text.count("Be brief.") for text in provider.read] == [1, 1]
    assert said(home) == [PROMPT, "Look", "show_year", "1901", "Done."]


def test_langgraph_cache_marks_do_not_pile_up_over_runs(provider, memory):
    ask = langgraph(memory.session("dates"), CLAUDE)
    for number in range(6):
        provider.replies.append("Yes.")
        ask([{"type": "text", "text": f"Question {number}", "cache_control": {"type": "ephemeral"}}])
    marked = [
        "cache_control" in json.dumps(message) for message in provider.requests[-1].body["messages"][::2]
    ]
    assert marked == [False] * 4 + [True] * 2


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_pydantic_capabilities_stay_loaded_over_cuts(provider, memory, home, model):
    def moon():
        return "Full"

    lunar = Capability(
        id="lunar", description="Moons", instructions="Mind the moon.", tools=[moon], defer_loading=True
    )
    provider.replies.append(Call("load_capability", {"id": "lunar"}))
    question = errand(provider, 1901)
    provider.replies.insert(-1, Call("moon", {}))
    assert pydantic(memory.session("dates"), model, capabilities=[lunar])(question) == "Done."
    assert [text.count("Mind the moon.") for text in provider.read] == [0] + [1] * 9
    assert "<lcm_summary" in provider.read[-1] and said(home)[-3:] == ["moon", "Full", "Done."]
