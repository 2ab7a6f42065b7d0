"""Trajectories in the Agent Trajectory Interchange Format: one document, fed as its header and its steps."""

from typing import Any

from evolve.events import START, Block, Event, Message, SessionStarted
from evolve.formats import content, fields
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import HostRecord, unknown
from evolve.ids import digest

HOST = "atif"


def recognises(record: HostRecord) -> bool:
    return str(record.get("schema_version")).startswith("ATIF") and isinstance(record.get("steps"), list)


class Atif:
    def __init__(self, parent_id: str | None = None) -> None:
        self.session_id = ""
        self._parent_id = parent_id
        self._chain = Chain()
        self._position = -1
        self._model: Any = None
        self._response: str | None = None
        self._previous: HostRecord = {}

    def feed(self, record: HostRecord) -> list[Event]:
        if not self.session_id:
            return [self._start(record)]
        self._position += 1
        id, at = f"#{self._position}", fields.moment(record.get("timestamp"))
        if record.get("is_copied_context"):  # a continuation opens with steps of the trajectory before it
            return []
        said = self._said(id, record)
        self._previous = record
        events = self._chain.add(id, at, said)
        metrics = fields.table(record.get("metrics"))
        counts = [metrics.get(key) for key in ("prompt_tokens", "completion_tokens", "cached_tokens")]
        counts.append(fields.table(metrics.get("extra")).get("cache_creation_input_tokens"))
        model = record.get("model_name") or self._model
        if said or counts[1]:
            events += self._chain.usage(id, at, self._response, model, *counts, cached_apart=False)
        # Results are numbered apart, since a step is written before them and must keep its id.
        for index, result in enumerate(_results(record)):
            events += self._chain.add(f"{id}/result{index}", at, result)
        return events

    def _start(self, document: HostRecord) -> SessionStarted:
        steps, agent = fields.items(document.get("steps")), fields.table(document.get("agent"))
        named = fields.name(document.get("trajectory_id")) or fields.name(document.get("session_id"))
        self.session_id = f"{self._parent_id or HOST}:{named or digest(arguments_text(steps[:2]))}"
        self._model = agent.get("model_name")
        folders = fields.items(fields.table(agent.get("extra")).get("cwds"))
        return SessionStarted(
            id=START,
            at=fields.moment(fields.table(steps[0]).get("timestamp")) if steps else None,
            host=HOST,
            cwd=fields.text(folders[0]) if folders else None,
            parent_id=self._parent_id,
            relation="subagent" if self._parent_id else None,
        )

    def _said(self, id: str, step: HostRecord) -> list[Message]:
        body = step.get("message")
        match source := step.get("source"):
            case "system":
                return content.notice("system", body)
            case "user":
                briefed = self._parent_id or fields.table(step.get("extra")).get("is_sidechain")
                return content.prompt(content.blocks_of(body), "harness" if briefed else "human")
            case "agent":
                continues = self._continues(step)
                self._response = self._response if continues else id
                reasoning = fields.text(step.get("reasoning_content")) or ""
                repeated = continues and reasoning == self._previous.get("reasoning_content")
                thought = None if repeated else content.thinking(reasoning)
                blocks: list[Block] = [thought] if thought else []
                blocks += content.blocks_of(body)
                for call in map(fields.table, fields.items(step.get("tool_calls"))):
                    tool = fields.text(call.get("function_name")) or ""
                    blocks.append(content.call(call.get("tool_call_id"), tool, call.get("arguments")))
                return content.reply(tuple(blocks), self._response)
        raise unknown("source of a step", source)

    def _continues(self, step: HostRecord) -> bool:
        """Some writers give a response's reasoning and each of its calls a step of their own."""
        previous = self._previous
        if previous.get("source") != "agent":
            return False
        if not previous.get("tool_calls") and not previous.get("observation"):
            return True
        at = step.get("timestamp")
        return at is not None and at == previous.get("timestamp") and not step.get("metrics")


def _results(step: HostRecord) -> list[list[Message]]:
    results = [
        fields.table(item) for item in fields.items(fields.table(step.get("observation")).get("results"))
    ]
    answered = [result.get("source_call_id") for result in results]
    calls = [fields.table(call).get("tool_call_id") for call in fields.items(step.get("tool_calls"))]
    waiting = [call_id for call_id in calls if call_id not in answered]
    failed = fields.flag(fields.table(step.get("extra")).get("tool_result_is_error"))
    found = []
    for result in results:
        call_id = fields.name(result.get("source_call_id") or (waiting.pop(0) if waiting else None))
        if call_id is None:
            found.append(content.notice("user", result.get("content")))
        else:
            found.append(
                [content.result(call_id, result.get("content"), failed if len(results) == 1 else None)]
            )
    return found
