"""The OpenAI Agents SDK: python with_openai_agents.py "On which day did 1999 end?" """

import calendar
import sys

from agents import Agent, Runner, function_tool

import evolve
from evolve.adapters.openai_agents import EvolveHooks


@function_tool
def show_year(year: int) -> str:
    """The calendar of a year."""
    return calendar.calendar(year)


with evolve.open() as memory, memory.session("dates") as session:
    hooks = EvolveHooks(session)
    agent = Agent(
        "Dates", instructions="Answer from the calendar.", model="gpt-5.5", tools=[show_year, *hooks.tools]
    )
    result = Runner.run_sync(agent, sys.argv[1], hooks=hooks, run_config=hooks.config())
print(result.final_output)
