"""pydantic-ai: python with_pydantic_ai.py "On which day did 1999 end?" """

import calendar
import sys

from pydantic_ai import Agent

import evolve
from evolve.adapters.pydantic_ai import EvolveCapability


def show_year(year: int) -> str:
    """The calendar of a year."""
    return calendar.calendar(year)


agent = Agent("anthropic:claude-opus-5-5", instructions="Answer from the calendar.", tools=[show_year])
with evolve.open() as memory, memory.session("dates") as session:
    result = agent.run_sync(sys.argv[1], capabilities=[EvolveCapability(session)])
print(result.output)
