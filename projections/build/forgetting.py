"""Forgetting, as far as it concerns the tables."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb

from evolve.projections.build.projector import Projector
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families
from evolve.upkeep.forgetting.report import ErasingReport


def preview(projector: Projector, families: Families, sessions: Sequence[str]) -> ErasingReport:
    outcome = erasing.preview(projector.log, families, sessions)
    outcome.unreached += _held(projector)
    return outcome


def forget(projector: Projector, families: Families, sessions: Sequence[str]) -> ErasingReport:
    """The tables are caught up at once, since live sessions have no lessons until then."""
    held, resumed = _held(projector), projector.log.tombstones.unfinished.exists()
    projector.rescue(families.catalogue.damaged.keys() - set(sessions))
    with projector.log.store.lock("import"):
        purge = None if resumed else partial(_purge, projector)
        outcome = erasing.forget(projector.log, families, sessions, purge=purge)
    outcome.unreached += held
    projector.catch_up()
    return outcome


def _purge(projector: Projector, sessions: Collection[str]) -> list[Path]:
    """Copying the other sessions' rows is several times quicker than deriving them again."""
    with suppress(duckdb.Error):
        return projector.database.copy_without(sessions, projector.log.sessions().keys())
    return []


def _held(projector: Projector) -> list[str]:
    with projector.log.store.lock("projections"):
        held = projector.database.held()
    return [f"{path}: another program has it open, and can read it until it closes it" for path in held]
