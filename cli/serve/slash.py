"""The slash command inside a host: `/evolve`, `/lossless` or `/lcm`."""

import shlex
from importlib.metadata import version

import click

from evolve.cli.options import limit_options
from evolve.cli.serve import checkup, lessons
from evolve.errors import EvolveError
from evolve.hosts.sidecar.configuration import Configured
from evolve.hosts.sidecar.host_client import HostClient
from evolve.hosts.sidecar.protocol import RunBench, RunCommand
from evolve.hosts.sidecar.server import Serving
from evolve.session.session import LiveSession

_HELP = """status: what is stored of this session, and what the model sees
correct TEXT: tell the agent what it got wrong, and have it remembered
remember TEXT: state a lesson, with which each later task opens
lessons: list those that this chat is offered
edit ID TEXT: put one of them in your own words
compact: summarise all but the latest messages now
doctor: check this session's log and summaries
doctor apply: ask the model again for the summaries that were made without it
doctor clean: count the stored sessions of subagents and cron jobs
backup: save the whole store
bench [SCENARIO] [--reducer NAME] [--against NAME] [--repeat N] [--max-input-tokens N] [--max-turns N] \
[--max-tool-calls N] [--max-seconds N]: compression off and on, with this session's model"""
_NO_FOCUS = "evolve has no focus briefs. Ask the agent to look the subject up with `lcm_expand_query`."
_ELSEWHERE = dict.fromkeys(("focus", "refocus", "unfocus"), _NO_FOCUS) | {
    "rotate": "evolve never cuts the host's transcript. `compact` makes the context smaller."
}
"""lossless-claw's other commands."""


def run(serving: Serving, session: LiveSession, command: RunCommand) -> str:
    verb, rest = [*command.line.split(None, 1), "", ""][:2]
    try:
        match verb.lower():
            case "status" | "compact" | "backup" if rest.strip():
                return f"Nothing was done: `{verb}` takes no further words."
            case "" | "status":
                return _status(session, serving.chosen)
            case "correct":
                return _correct(session, rest.strip())
            case "remember" | "lessons" | "edit":
                return lessons.run(session, verb.lower(), rest.strip())
            case "compact":
                before, after = session.compact()
                done = f"The context went from {before:,} to {after:,} tokens. Recall finds the rest."
                return done if after < before else "There is too little to compact."
            case "doctor":
                return checkup.run(serving, session, rest.lower().split())
            case "backup":
                from evolve.upkeep.backup import backup

                return f"The store is saved as {backup(session.log.home)}."
            case "bench":
                given = serving.host, session, command
                return str(_bench.main(shlex.split(rest), "bench", standalone_mode=False, obj=given))
    except click.ClickException as error:
        return f"{verb} failed: {error.format_message()}"
    except (EvolveError, OSError, ValueError) as error:
        return f"{verb} failed: {error}"
    if verb.lower() == "help":
        return _HELP
    return f"There is no command {verb!r:.40}.\n{_ELSEWHERE.get(verb.lower(), _HELP)}"


def usage(tokens: int, session: LiveSession) -> str:
    said = f"The context has {tokens:,} of {session.budget:,} tokens."
    own = f" The host's own prompt and tools take {session.overhead:,} more" if session.overhead else ""
    return said + (own and f"{own}, of a budget of {session.settings.budget:,}.")


def _status(session: LiveSession, chosen: Configured) -> str:
    opening = f"evolve {version('evolve-memory')}"
    if chosen.switched_off:
        return f"{opening} is switched off by {chosen.switched_off}."
    if session.ignored:
        return f"{opening} leaves this session alone: it matches ignore_session_patterns."
    status, settings = session.status(), session.settings
    kept = (
        f"{status.messages:,} messages are stored"
        if session.stored
        else "It is stateless, so nothing is stored"
    )
    _, source = chosen.choices.get("evolution.enabled", (True, "the default"))
    return (
        f"{opening}, session {session.id}\n{kept}, and the model sees {len(status.summaries)} summaries.\n"
        f"{usage(status.tokens, session)}\n"
        f"Recipe: {settings.recipe}. Experiences: {'on' if settings.evolution.enabled else 'off'} ({source})."
    )


def _correct(session: LiveSession, text: str) -> str:
    if not session.stored:
        return "This session is not stored, so a correction in it cannot be remembered."
    session.correct(text, inserted=True)
    return "The correction is recorded, and the agent sees it with your next message."


@click.command(add_help_option=False)
@click.argument("scenario", default="large-read")
@click.option("--reducer", default="evolve")
@click.option("--against")
@click.option("--repeat", type=click.IntRange(1), default=1)
@limit_options
@click.pass_obj
def _bench(
    given: tuple[HostClient, LiveSession, RunCommand],
    /,
    scenario: str,
    reducer: str,
    against: str | None,
    repeat: int,
    **limits: int | None,
) -> str:
    from evolve.cli.serve.tab import measure

    host, session, command = given
    asked = RunBench(command.session, scenario, reducer, command.model, against, limits)
    report = measure(host, session, asked, repeat)
    return "\n".join([report.verdict, *report.warnings, f"`evolve bench show {report.id}` has the figures."])
