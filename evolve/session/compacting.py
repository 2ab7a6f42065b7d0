"""Compacting stored sessions, and redoing the summaries that had to do without their model."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from evolve.context.narrative import Job, job_for, narrate
from evolve.context.window import Window
from evolve.events import Event, Summary
from evolve.folds.order import arrange
from evolve.log.log import Log
from evolve.models import Guarded, ModelUnavailable
from evolve.session.journal import Journal
from evolve.session.state import Live
from evolve.settings import Settings


class Compacted(Struct):
    sessions: int = 0
    summaries: int = 0
    narrated: int = 0
    model_problem: str | None = None


def compact(log: Log, session: str, settings: Settings, model: Guarded | None, report: Compacted) -> None:
    """Summarise the session if its context exceeds the budget. Here it is fine to wait for the model."""
    journal, jobs = Journal(log, session, settings), list[Job]()

    def drafted(live: Live) -> Iterator[Event]:
        for event in live.fit(settings):
            if isinstance(event, Summary) and model and settings.summary_model:
                jobs.append(job_for(event, live.window, settings.budget))
            yield event

    with journal.turn():
        live = journal.live()
        if sum(size for _, size in live.context()) <= settings.budget:
            return
        made = sum(isinstance(event, Summary) for event in journal.decide(drafted(live)))
    report.sessions += 1
    report.summaries += made
    if model and jobs:
        _reword(journal, jobs, settings, model, report)
    journal.sync()


def repair(log: Log, session: str, settings: Settings, model: Guarded, report: Compacted) -> None:
    arranged = arrange(log.read(session))
    latest = {event.summary_id: event for event in arranged.events if isinstance(event, Summary)}
    live, jobs = Live(Window(session), arranged.thread()), dict[str, Job]()
    for event in arranged.events:
        abandoned = event.id in arranged.abandoned
        if isinstance(event, Summary) and latest[event.summary_id].fallback and not abandoned:
            jobs.setdefault(event.summary_id, job_for(event, live.window, settings.budget))
        live.add(event, settings, abandoned=abandoned)
    if wanted := [job for job in jobs.values() if job.record]:
        journal = Journal(log, session, settings)
        _reword(journal, wanted, settings, model, report)
        journal.sync()


def _reword(
    journal: Journal, jobs: Sequence[Job], settings: Settings, model: Guarded, report: Compacted
) -> None:
    try:
        for summary in narrate(jobs, model, settings.summary_model):
            with journal.turn():
                journal.append(summary)
            report.narrated += 1
    except ModelUnavailable as error:
        report.model_problem = report.model_problem or str(error)
