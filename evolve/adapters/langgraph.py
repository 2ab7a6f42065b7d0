"""evolve in LangGraph: as middleware of `create_agent`, or around the model in a graph of your own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import StructuredTool

from evolve.adapters import langchain_messages as messages
from evolve.adapters.relay import Relay, recall_tools
from evolve.session.api import Session


class EvolveMiddleware(AgentMiddleware[Any, Any, Any]):
    """Put it first in an agent's `middleware`, so that what others add to one request is not stored."""

    def __init__(self, session: Session) -> None:
        def recall(name: str) -> Callable[..., str]:
            return lambda **arguments: session.call(name, arguments)

        self._relay: Relay[Any] = Relay(session, messages.read)
        self.tools = [
            StructuredTool(name=name, description=about, args_schema=parameters, func=recall(name))
            for name, about, parameters in recall_tools()
        ]

    def around(self, model: Runnable[Any, Any]) -> Runnable[Any, Any]:
        """For a node of your own to invoke with its messages. Bind `tools` to the model, beside yours."""

        def context(history: Sequence[Any]) -> list[AnyMessage]:
            return self._context(None, convert_to_messages(history), model)

        def record(reply: BaseMessage) -> BaseMessage:
            self._record([reply])
            return reply

        return RunnableLambda(context) | model | RunnableLambda(record)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        response = handler(self._request(request))
        self._record(response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        response = await handler(await asyncio.to_thread(self._request, request))
        await asyncio.to_thread(self._record, response.result)
        return response

    def after_agent(self, state: Any, runtime: Any) -> None:
        self._relay.finish(state["messages"])

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        return request.override(
            messages=self._context(request.system_prompt, request.messages, request.model)
        )

    def _context(self, instructions: str | None, history: Sequence[Any], model: object) -> list[AnyMessage]:
        name = getattr(model, "model_name", None) or getattr(model, "model", None)
        opening, shown = self._relay.context(instructions, history, name if isinstance(name, str) else None)
        return [*opening, *messages.to_request(shown)]

    def _record(self, result: Sequence[BaseMessage]) -> None:
        for message in result:
            self._relay.record(messages.read(message))
