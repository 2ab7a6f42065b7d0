"""Forgetting, as far as it concerns the tables."""

from collections.abc import Sequence

from evolve.files import locked
from evolve.forgetting import job
from evolve.forgetting.choosing import Families
from evolve.projections.projector import Projector


def preview(projector: Projector, families: Families, sessions: Sequence[str]) -> job.Outcome:
    outcome = job.preview(projector.log, families, sessions)
    outcome.unreached += _held(projector)
    return outcome


def forget(projector: Projector, families: Families, sessions: Sequence[str]) -> job.Outcome:
    """The tables are made again at once, since live sessions have no lessons until then."""
    held = _held(projector)
    with locked(projector.log.home / "locks" / "import", timeout=3600):
        outcome = job.forget(projector.log, families, sessions)
    outcome.unreached += held
    projector.catch_up()
    return outcome


def _held(projector: Projector) -> list[str]:
    with locked(projector.log.home / "locks" / "projections", timeout=600):
        held = projector.database.held()
    return [f"{path}: another program has it open, and can read it until it closes it" for path in held]
