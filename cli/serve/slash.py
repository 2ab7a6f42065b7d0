"""The slash command inside a host: `/evolve`, `/lossless` or `/lcm`."""

import shlex
from importlib.metadata import version

import click

from evolve.cli.serve import lessons
from evolve.errors import EvolveError
from evolve.hosts.sidecar.host_client import HostClient
from evolve.hosts.sidecar.protocol import RunCommand
from evolve.session.session import LiveSession
from evolve.upkeep.doctor import examine_session

_HELP = """status: what is stored of this session, and what the model sees
correct TEXT: tell the agent what it got wrong, and have it remembered
remember TEXT: state a lesson, with which each later task opens
lessons: list those that this chat is offered
edit ID TEXT: put one of them in your own words
compact: summarise all but the latest messages now
doctor: check this session's log and summaries
backup: save the whole store
bench [SCENARIO] [--reducer NAME] [--repeat N]: compression off and on, with this session's model"""


def run(host: HostClient, session: LiveSession, command: RunCommand) -> str:
    verb, rest = [*command.line.split(None, 1), "", ""][:2]
    try:
        match verb.lower():
            case "" | "status":
                return _status(session)
            case "correct":
                return _correct(session, rest.strip())
            case "remember" | "lessons" | "edit":
                return lessons.run(session, verb.lower(), rest.strip())
            case "compact":
                before, after = session.compact()
                done = f"The context went from {before:,} to {after:,} tokens. Recall finds the rest."
                return done if after < before else "There is too little to compact."
            case "doctor":
                return _doctor(session)
            case "backup":
                from evolve.upkeep.backup import backup

                return f"The store is saved as {backup(session.log.home)}."
            case "bench":
                given = host, session, command.model
                return str(_bench.main(shlex.split(rest), "bench", standalone_mode=False, obj=given))
    except click.ClickException as error:
        return f"{verb} failed: {error.format_message()}"
    except (EvolveError, OSError, ValueError) as error:
        return f"{verb} failed: {error}"
    return _HELP if verb.lower() == "help" else f"There is no command {verb!r:.40}.\n{_HELP}"


def _status(session: LiveSession) -> str:
    opening = f"evolve {version('evolve-memory')}"
    if session.ignored:
        return f"{opening} leaves this session alone: it matches ignore_session_patterns."
    status, settings = session.status(), session.settings
    kept = (
        f"{status.messages:,} messages are stored"
        if session.stored
        else "It is stateless, so nothing is stored"
    )
    return (
        f"{opening}, session {session.id}\n{kept}.\n"
        f"The context has {status.tokens:,} of {session.budget:,} tokens, "
        f"with {len(status.summaries)} summaries.\n"
        f"Recipe: {settings.recipe}. Experiences: {'on' if settings.evolution.enabled else 'off'}."
    )


def _correct(session: LiveSession, text: str) -> str:
    if not session.stored:
        return "This session is not stored, so a correction in it cannot be remembered."
    session.correct(text, inserted=True)
    return "The correction is recorded, and the agent sees it with your next message."


def _doctor(session: LiveSession) -> str:
    found = examine_session(session.log, session.id)
    if found.damage:
        return "\n".join([*(f"Damaged: {problem}" for problem in found.damage), "Run `evolve doctor`."])
    lines = [f"All {found.events:,} events and {found.summaries:,} summaries of this session are intact."]
    lines += [f"{count:,} summaries were made without the model." for count in found.fell_back.values()]
    return "\n".join(lines)


@click.command(add_help_option=False)
@click.argument("scenario", default="large-read")
@click.option("--reducer", default="evolve")
@click.option("--repeat", type=click.IntRange(1), default=1)
@click.pass_obj
def _bench(
    given: tuple[HostClient, LiveSession, str | None], scenario: str, reducer: str, repeat: int
) -> str:
    from evolve.cli.serve.tab import measure

    report = measure(*given, scenario, reducer, repeat)
    return "\n".join([report.verdict, *report.warnings, f"`evolve bench show {report.id}` has the figures."])
