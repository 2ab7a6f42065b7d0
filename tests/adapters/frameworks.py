"""Each framework behind one function, `ask(prompt, how)`. With `keeps`, it has a history of its own."""

import asyncio

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from evolve.adapters.langgraph import EvolveMiddleware
from evolve.adapters.openai_agents import EvolveHooks
from evolve.adapters.pydantic_ai import EvolveCapability
from tests.adapters.errands import PROMPT, show_year

agents.set_tracing_disabled(True)

CLAUDE, OLDER_CLAUDE, GPT = "claude-opus-5-5", "claude-sonnet-4-5", "gpt-5.5"


def openai_agents(session, model, *, keeps=False, prompt=PROMPT, **options):
    hooks, history = EvolveHooks(session), agents.SQLiteSession("own") if keeps else None
    tools = [agents.function_tool(show_year), *hooks.tools, *options.pop("tools", ())]
    agent = agents.Agent("Dates", instructions=prompt, model=model, tools=tools, **options)

    def ask(question, how="sync", **more):
        given = {"hooks": hooks, "run_config": hooks.config(), "session": history} | more

        async def streamed():
            result = agents.Runner.run_streamed(agent, question, **given)
            async for _ in result.stream_events():
                pass
            return result

        if how == "sync":
            return agents.Runner.run_sync(agent, question, **given).final_output
        run = streamed() if how == "streamed" else agents.Runner.run(agent, question, **given)
        return on_a_new_loop(run).final_output

    return ask


def pydantic(session, model, *, keeps=False, prompt=PROMPT, **options):
    name = f"openai-responses:{model}" if model == GPT else f"anthropic:{model}"
    history = []

    def ask(question, how="sync", **more):
        capabilities = [*options.get("capabilities", ()), EvolveCapability(session)]
        own = (
            {"system_prompt" if keeps else "instructions": prompt} | options | {"capabilities": capabilities}
        )
        agent = pydantic_ai.Agent(name, tools=[show_year], **own)
        more["message_history"] = (
            pydantic_ai.ModelMessagesTypeAdapter.validate_json(history[-1]) if history else None
        )

        async def streamed():
            async with agent.run_stream_events(question, **more) as events:
                return [event async for event in events][-1].result

        if how == "sync":
            result = agent.run_sync(question, **more)
        else:
            result = on_a_new_loop(streamed() if how == "streamed" else agent.run(question, **more))
        history.extend([result.all_messages_json()] if keeps else [])
        return result.output

    return ask


def chat_model(model, **options):
    if model == GPT:
        return init_chat_model(f"openai:{model}", use_responses_api=True, **options)
    return init_chat_model(f"anthropic:{model}", **options)


def langgraph(session, model, *, keeps=False, prompt=PROMPT, version=None, middleware=(), **options):
    graph = create_agent(
        chat_model(model, output_version=version),
        [show_year],
        system_prompt=prompt,
        middleware=[EvolveMiddleware(session), *middleware],
        checkpointer=InMemorySaver() if keeps else None,
        **options,
    )
    return asking(graph)


def langgraph_v1(session, model, **options):
    """With LangChain's own content blocks in place of the provider's."""
    return langgraph(session, model, version="v1", **options)


def own_graph(session, model, *, keeps=False):
    memory = EvolveMiddleware(session)
    tools = [show_year, *memory.tools]
    model = memory.around(chat_model(model).bind_tools(tools))
    graph = StateGraph(MessagesState)
    graph.add_node(
        "model", lambda state: {"messages": [model.invoke([("system", PROMPT), *state["messages"]])]}
    )
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return asking(graph.compile(checkpointer=InMemorySaver() if keeps else None))


def asking(graph):
    def ask(question, how="sync"):
        given = {"messages": [{"role": "user", "content": question}]}, {"configurable": {"thread_id": "own"}}
        if how == "streamed":
            parts = graph.stream(*given, stream_mode=["messages", "values"])
            state = [part for mode, part in parts if mode == "values"][-1]
        else:
            state = graph.invoke(*given) if how == "sync" else on_a_new_loop(graph.ainvoke(*given))
        return state.get("structured_response") or state["messages"][-1].text

    return ask


def on_a_new_loop(run):
    """`asyncio.run` would take away the thread's loop, on which the frameworks' sync calls run."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(run)
