"""LangGraph's ready agent: python with_langgraph.py "On which day did 1999 end?" """

import calendar
import sys

from langchain.agents import create_agent

import evolve
from evolve.adapters.langgraph import EvolveMiddleware


def show_year(year: int) -> str:
    """The calendar of a year."""
    return calendar.calendar(year)


with evolve.open() as memory, memory.session("dates") as session:
    agent = create_agent(
        "anthropic:claude-opus-5-5",
        [show_year],
        system_prompt="Answer from the calendar.",
        middleware=[EvolveMiddleware(session)],
    )
    state = agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print(state["messages"][-1].text)
