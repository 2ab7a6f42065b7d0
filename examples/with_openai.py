"""An async loop of your own on OpenAI's Responses API: python with_openai.py "On which day did 1999 end?" """

import asyncio
import calendar
import json
import sys

import openai

import evolve

CALENDAR = {
    "type": "function",
    "name": "show_year",
    "description": "The calendar of a year.",
    "parameters": {"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]},
}


async def answer(question):
    async with (
        openai.AsyncOpenAI() as client,
        evolve.open() as memory,
        memory.session("dates", dialect="responses") as session,
    ):
        await session.append({"role": "system", "content": "Answer from the calendar."}, id="prompt")
        await session.append({"role": "user", "content": question})
        while True:
            response = await client.responses.create(
                model="gpt-5.5",
                input=await session.context(),
                tools=[CALENDAR, *session.tools],
                store=False,
                include=["reasoning.encrypted_content"],
            )
            await session.append(response)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_text
            for call in calls:
                if call.name == "show_year":
                    text = calendar.calendar(json.loads(call.arguments)["year"])
                else:
                    text = await session.call(call.name, call.arguments)
                await session.append(
                    {"type": "function_call_output", "call_id": call.call_id, "output": text}
                )


print(asyncio.run(answer(sys.argv[1])))
