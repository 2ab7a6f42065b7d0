"""evolve in the OpenAI Agents SDK, whose messages are items of the Responses API."""

import asyncio
import inspect
from dataclasses import replace
from functools import partial
from typing import Any

from agents import Agent, FunctionTool, ItemHelpers, ModelResponse, RunConfig, RunHooks, Tool
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from evolve.adapters.relay import Relay, recall_tools, reported
from evolve.formats import dialects, response_items
from evolve.formats.dialects import Given
from evolve.formats.fields import scrub
from evolve.session.api import Session


class EvolveHooks(RunHooks[Any]):
    """Give the agent its `tools`, and each run `hooks=` this and `run_config=` its `config()`."""

    def __init__(self, session: Session) -> None:
        self._session, self._relay = session, Relay(session, _read)
        self._agent: Agent[Any] | None = None
        """The one whose turn it is."""
        self._model: str | None = None
        self.tools: list[Tool] = [
            FunctionTool(name, about, parameters, partial(self._recall, name), strict_json_schema=False)
            for name, about, parameters in recall_tools()
        ]

    def config(self, own: RunConfig | None = None) -> RunConfig:
        """Your `own`, with evolve's context as the model's input. A filter of yours is then given that."""
        own = own or RunConfig()
        return replace(own, call_model_input_filter=partial(self._filter, own))

    async def _filter(self, own: RunConfig, call: CallModelData[Any]) -> ModelInputData:
        data = call.model_data
        if self._agent is None or call.agent is self._agent:  # an agent run as a tool inherits the filter
            model = own.model or call.agent.model
            self._model = model if isinstance(model, str) else getattr(model, "model", None)
            opening, shown = await asyncio.to_thread(
                self._relay.context, data.instructions, data.input, self._model
            )
            items: list[Any] = [*opening, *response_items.to_items(shown)]
            data = ModelInputData(items, data.instructions)
        if not own.call_model_input_filter:
            return data
        filtered = own.call_model_input_filter(replace(call, model_data=data))
        return await filtered if inspect.isawaitable(filtered) else filtered

    async def _recall(self, name: str, context: ToolContext[Any], arguments: str) -> str:
        return await asyncio.to_thread(self._session.call, name, arguments)

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        self._agent = agent

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        self._agent = agent  # a resumed run begins here

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        usage, cached = response.usage, response.usage.input_tokens_details
        tokens = reported(
            usage.input_tokens, usage.output_tokens, cached.cached_tokens, cached.cache_write_tokens
        )
        await self._record({"output": response.to_input_items(), "model": self._model, "usage": tokens})

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        """At once, since a run may end here. Other kinds of output come with the next request."""
        if isinstance(tool, FunctionTool) and context.tool_call and not tool.output_json_schema:
            await self._record(ItemHelpers.tool_call_output_item(context.tool_call, result))

    async def _record(self, item: Any) -> None:
        await asyncio.to_thread(self._relay.record, _read(item))


def _read(item: Any) -> Given:
    return dialects.read(scrub(item), "responses")
