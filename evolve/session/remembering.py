"""`lcm_remember`: an agent states a lesson, and the log is asked whether a person taught it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import START, Evidence, Teaching
from evolve.folds.audience import Audience
from evolve.folds.secrets import whole
from evolve.folds.timeline import Moment, moments
from evolve.learning.corrections.wording import squeezed
from evolve.learning.findings import EVERY_PROJECT
from evolve.learning.lessons import teachings
from evolve.learning.lessons.rules import LONGEST, is_for_every_project
from evolve.learning.lessons.teachings import Exchange
from evolve.log.decisions import teach
from evolve.log.log import Log
from evolve.recall.history import History, Query, Reach
from evolve.recall.parameters import Remember
from evolve.settings import Settings

_SESSIONS = 5


def remember(
    log: Log,
    history: History,
    settings: Settings,
    reach: Reach,
    audience: Audience,
    given: Remember,
    prompt: str = "",
) -> str:
    """`prompt` is the person's latest message, if the host has not recorded it yet."""
    if not settings.evolution.enabled:
        raise InvalidInput("the user has turned lessons off (evolution.enabled)")
    if len(given.quote) > LONGEST:
        raise InvalidInput(f"a quote has at most {LONGEST} characters: give the sentence that teaches it")
    text, quotation = teachings.worded(given.lesson), given.quote.strip()
    reach = structs.replace(reach, other_projects=False, other_agents=False)
    evidence, everywhere = [Evidence(reach.session, START)] if reach.session else [], False
    doubt = "the user has not written those words" if quotation else "it quotes no words of the user's"
    for session, walked, said in _conversations(log, history, reach, quotation, prompt):
        if exchange := teachings.quoted_in(quotation, said):
            printed = partial(_is_printed, walked, history, reach)
            doubt = teachings.doubt_about(text, quotation, exchange, printed)
            quotation = teachings.in_full(quotation, exchange)
            evidence.insert(0, Evidence(session, exchange.event_id))
            everywhere = given.all_projects and not doubt and is_for_every_project(exchange.text)
            break
    stated = Teaching(
        id="",
        text=text,
        by="agent",
        project=EVERY_PROJECT if everywhere else reach.project,
        agent=audience.agent,
        party=audience.party,
        quotation="" if doubt else whole(quotation),
        evidence=tuple(dict.fromkeys(evidence)),
    )
    name = teachings.experience_of(teach(log, stated))
    if doubt:
        return (
            f"Kept as a candidate, because {doubt}. It waits until the user accepts {name}. "
            "If the user did teach it, call again with the lesson in their own words and language."
        )
    unsaid = ", since the user did not say all projects" if given.all_projects and not everywhere else ""
    return f"Remembered as {name}, for {'every project' if everywhere else 'this project'}{unsaid}."


def _conversations(
    log: Log, history: History, reach: Reach, quotation: str, prompt: str
) -> Iterator[tuple[str, list[Moment], list[Exchange]]]:
    """Those that may have the quotation, the caller's own first."""

    def sessions() -> Iterator[str]:
        yield from filter(None, [reach.session])
        query = Query(
            f'"{squeezed(quotation)}"', "full_text", "messages", "recency", _SESSIONS, origin="human"
        )
        hits = history.search(query, structs.replace(reach, beyond_conversation=True)).best
        yield from dict.fromkeys(hit.session_id for hit in hits if hit.session_id != reach.session)

    for session in sessions() if squeezed(quotation) else ():
        walked = list(moments(log.read(session)))
        pending = [Exchange(START, prompt)] if prompt and session == reach.session else []
        yield session, walked, [*pending, *teachings.exchanges(walked)]


def _is_printed(quoted: list[Moment], history: History, reach: Reach, phrase: str) -> bool:
    """In the quoted session, or the caller's. Over MCP that is not known, so in any of the last day."""
    if teachings.printed_in(quoted, phrase):
        return True
    since = None if reach.session else datetime.now(UTC) - timedelta(days=1)
    return bool(
        history.search(Query(f'"{phrase}"', "full_text", limit=1, since=since, origin="tool"), reach).total
    )
