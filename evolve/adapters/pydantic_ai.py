"""evolve in pydantic-ai."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from pydantic_ai import (
    AgentRunResult,
    FunctionToolset,
    ModelRequestNode,
    RunContext,
    Tool,
    UsageLimitExceeded,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.abstract import WrapModelRequestHandler
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext

from evolve.adapters import pydantic_ai_messages as messages
from evolve.adapters.pydantic_ai_state import with_state
from evolve.adapters.relay import Relay, recall_tools
from evolve.session.api import Session


class EvolveCapability(AbstractCapability[Any]):
    """Add it to the `capabilities` of an agent, or of one run."""

    def __init__(self, session: Session) -> None:
        self._session, self._relay = session, Relay(session, messages.read)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An open session cannot be written into an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """First, so that what other capabilities add to one request is sent and not stored."""
        return CapabilityOrdering(position="outermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        def recall(name: str) -> Callable[..., str]:
            return lambda **arguments: self._session.call(name, arguments)

        return FunctionToolset([Tool.from_schema(recall(tool[0]), *tool) for tool in recall_tools()])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return (
            request_context if _just_loaded(ctx) else await asyncio.to_thread(self._fitted, request_context)
        )

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return (
            await asyncio.to_thread(self._fitted, request_context) if _just_loaded(ctx) else request_context
        )

    def _fitted(self, request: ModelRequestContext) -> ModelRequestContext:
        parts = request.model_request_parameters.instruction_parts or ()
        # The others' changes are appended to the history, and leave the prefix as it is.
        instructions = "\n\n".join(part.content for part in parts if part.on_change == "rewrite")
        items = messages.items_of(request.messages)
        opening, shown = self._relay.context(instructions, items, request.model.model_name)
        return replace(request, messages=with_state(messages.to_request(opening, shown), request.messages))

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        response = await handler(request_context)
        await asyncio.to_thread(self._relay.record, messages.read(response))
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await asyncio.to_thread(self._relay.finish, messages.items_of(result.all_messages()[-1:]))
        return result

    async def on_node_run_error(self, ctx: RunContext[Any], *, node: Any, error: Exception) -> NoReturn:
        if isinstance(node, ModelRequestNode) and isinstance(error, UsageLimitExceeded):
            await asyncio.to_thread(self._relay.finish, messages.items_of([node.request]))
        raise error


def _just_loaded(ctx: RunContext[Any]) -> bool:
    """Then the framework must see its own list a little longer, to add the capability's instructions."""
    return any(getattr(part, "tool_kind", None) == "capability-load" for part in ctx.messages[-1].parts)
