"""`/evolve doctor`, with the words that lossless-claw's users put behind it."""

from evolve.hosts.sidecar.server import Serving
from evolve.session import compacting
from evolve.session.session import LiveSession
from evolve.upkeep.doctor import examine_session

_CLUTTER = {"subagent": "relation = 'subagent'", "cron": "key like 'agent:%:cron:%'"}
_NOT_NEEDED = {
    "anchors": "evolve knows each message by the host's own id, so it has no anchors to check.",
    "maintenance": "evolve keeps no debt of compaction: it compacts when a context is asked for.",
    "rollover-splits": "evolve links the sessions of a rollover, so none needs rejoining.",
}


def run(serving: Serving, session: LiveSession, words: list[str]) -> str:
    match words:
        case []:
            return _check(session)
        case ["apply"] | ["apply", "confirm-offline"]:
            return _apply(serving, session)
        case ["clean", *rest]:
            return _clean(serving, session.start.host, asked_to_erase="apply" in rest)
        case ["apply", topic, *_] | [topic, *_] if topic in _NOT_NEEDED:
            return _NOT_NEEDED[topic]
        case ["apply", *_]:
            return (
                "Nothing was changed: this repairs only its own session. `evolve doctor --repair` does all."
            )
    return "There are `doctor`, `doctor apply` and `doctor clean`."


def _check(session: LiveSession) -> str:
    found = examine_session(session.log, session.id)
    if found.damage:
        way = "Run `evolve doctor --repair` in a terminal, which sets the damaged files aside."
        return "\n".join([*(f"Damaged: {problem}" for problem in found.damage), way])
    lines = [f"All {found.events:,} events and {found.summaries:,} summaries of this session are intact."]
    for count in found.fell_back.values():
        lines.append(f"{count:,} summaries were made without the model. `doctor apply` asks it again.")
    return "\n".join(lines)


def _apply(serving: Serving, session: LiveSession) -> str:
    """It only appends to the log, so it needs no backup and no pause."""
    found, model = examine_session(session.log, session.id), serving.memory.model
    if found.damage:
        return f"Nothing was changed.\n{_check(session)}"
    if not found.fell_back:
        return f"There is nothing to repair. {_check(session)}"
    if not (model and session.settings.summary_model):
        return 'Nothing was changed, as no summary model is set. `"summaryModel": "host"` uses the agent\'s.'
    done = compacting.CompactionReport()
    compacting.repair(session.log, session.id, session.settings, model, done)
    stopped = f" The repair stopped: {done.model_problem}." if done.model_problem else ""
    return f"{done.narrated:,} of {found.fell_back[session.id]:,} summaries got their narrative.{stopped}"


def _clean(serving: Serving, host: str, *, asked_to_erase: bool) -> str:
    """Only counts, since a chat may have other people in it."""
    from evolve.projections.build.projector import Projector

    lines = ["Nothing was erased: that needs your yes in a terminal."] if asked_to_erase else []
    with Projector(serving.memory.log, serving.memory.settings).reading() as connection:
        for kind, condition in _CLUTTER.items():
            chosen = f"from sessions where host = '{host}' and {condition}"
            [(count, messages)] = connection.execute(
                f"select count(*), sum(message_count) {chosen}"
            ).fetchall()
            listing = (
                f', with {messages or 0:,} messages. `evolve sql "select session_id {chosen}"` lists them'
            )
            lines.append(f"The store has {count:,} {kind} sessions{listing if count else ''}.")
    erasing = (
        "`evolve forget SESSION...` erases sessions for good, and `ignoreSessionPatterns` keeps new ones out."
    )
    return "\n".join([*lines, erasing])
