"""Compacting stored sessions, and redoing the summaries that had to do without their model."""

from collections.abc import Iterator

from msgspec import Struct

from evolve.context.narrative import NarrativeRequest, request_for
from evolve.context.window import Window
from evolve.events import Event, Summary
from evolve.folds.order import arrange
from evolve.log.log import Log
from evolve.models import Guarded
from evolve.session.journal import Journal
from evolve.session.narrator import reword
from evolve.session.state import SessionState
from evolve.settings import Settings


class CompactionReport(Struct):
    sessions: int = 0
    summaries: int = 0
    narrated: int = 0
    model_problem: str | None = None

    def note(self, narrated: int, problem: str | None) -> None:
        self.narrated += narrated
        self.model_problem = self.model_problem or problem


def compact(
    log: Log, session: str, settings: Settings, model: Guarded | None, report: CompactionReport
) -> None:
    """Summarise the session if its context exceeds the budget. Here it is fine to wait for the model."""
    journal, requests = Journal(log, session, settings), list[NarrativeRequest]()

    def drafted(state: SessionState) -> Iterator[Event]:
        for event in state.fit(settings):
            if isinstance(event, Summary) and model and settings.summary_model:
                requests.append(request_for(event, state.window, settings.budget))
            yield event

    with journal.turn():
        state = journal.state()
        if sum(size for _, size in state.context()) <= settings.budget:
            return
        made = sum(isinstance(event, Summary) for event in journal.decide(drafted(state)))
    report.sessions += 1
    report.summaries += made
    if model and requests:
        report.note(*reword(journal, requests, model, settings.summary_model))
    journal.sync()


def repair(log: Log, session: str, settings: Settings, model: Guarded, report: CompactionReport) -> None:
    """Ask the model again for the summaries that fell back."""
    arranged = arrange(log.read(session))
    latest = {event.summary_id: event for event in arranged.events if isinstance(event, Summary)}
    state, requests = SessionState(Window(session)), dict[str, NarrativeRequest]()
    for moment in state.timeline.walk(arranged):
        event = moment.event
        if isinstance(event, Summary) and latest[event.summary_id].fallback and not moment.abandoned:
            requests.setdefault(event.summary_id, request_for(event, state.window, settings.budget))
        state.apply(moment, settings)
    if wanted := [asked for asked in requests.values() if asked.record]:
        journal = Journal(log, session, settings)
        report.note(*reword(journal, wanted, model, settings.summary_model))
        journal.sync()
