"""Forgetting, as far as it concerns the tables."""

from collections.abc import Sequence

from evolve.projections.build.projector import Projector
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families


def preview(projector: Projector, families: Families, sessions: Sequence[str]) -> erasing.ErasingReport:
    outcome = erasing.preview(projector.log, families, sessions)
    outcome.unreached += _held(projector)
    return outcome


def forget(projector: Projector, families: Families, sessions: Sequence[str]) -> erasing.ErasingReport:
    """The tables are made again at once, since live sessions have no lessons until then."""
    held = _held(projector)
    with projector.log.store.lock("import"):
        outcome = erasing.forget(projector.log, families, sessions)
    outcome.unreached += held
    projector.catch_up()
    return outcome


def _held(projector: Projector) -> list[str]:
    with projector.log.store.lock("projections"):
        held = projector.database.held()
    return [f"{path}: another program has it open, and can read it until it closes it" for path in held]
