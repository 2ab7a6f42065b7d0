"""Sharing lessons as capsule files. evolve writes and reads them; moving them is up to the user."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.events import Proposal
from evolve.folds.secrets import discreet
from evolve.learning.lessons.capsules import SUFFIX, Capsule, capsule_of, parse
from evolve.learning.lessons.experiences import Experience
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import capsule_files, experiences, mutations
from evolve.projections.sql import Row
from evolve.settings import Settings


class Exported(Struct):
    experience_id: str
    file: str
    capsule: Capsule


class Synced(Struct):
    mutations: list[Row]
    refused: dict[str, str]
    """Why, by file."""


def capsules(projector: Projector, names: Sequence[str]) -> list[Exported]:
    """What `write` would write. If one may not be shared, none is."""
    _check_enabled(projector.settings)
    found, refused = [], []
    with projector.reading() as connection:
        for experience in dict.fromkeys(experiences.named(connection, projector.log, name) for name in names):
            try:
                capsule = _capsule(connection, experience)
                found.append(Exported(experience.experience_id, capsule.name + SUFFIX, capsule))
            except InvalidInput as error:
                refused.append(f"{experience.experience_id}: {error}")
    if refused:
        raise InvalidInput(f"nothing was exported. {'; '.join(refused)}")
    return found


def write(exported: Sequence[Exported], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for one in exported:
        path = folder / one.file
        path.unlink(missing_ok=True)  # in a shared repository it could be a link to anywhere
        path.write_bytes(one.capsule.json.encode())


def sync(projector: Projector, source: str, project: str) -> Synced:
    """Keep each valid capsule of a folder or a git repository, as a proposal for `project`."""
    _check_enabled(projector.settings)
    proposals, refused = [], {}
    for file, data in capsule_files.read(source):
        try:
            if data is None:
                raise InvalidInput("it is a link or a special file")
            capsule = parse(data)
        except InvalidInput as error:
            refused[file] = discreet(str(error), 200)
            continue
        reason = discreet(f"From {capsule_files.without_login(source)}: {file}", 300)
        proposals.append(
            Proposal(
                id="", type="capsule", name=capsule.name, text=capsule.json, project=project, reason=reason
            )
        )
    return Synced(mutations.propose(projector, proposals), refused)


def _check_enabled(settings: Settings) -> None:
    if not settings.commons.enabled:
        raise InvalidInput("the commons is off; `evolve config set commons.enabled true` turns it on")


def _capsule(connection: Connection, experience: Experience) -> Capsule:
    if experience.status in ("retracted", "deprecated"):
        raise InvalidInput(f"it is {experience.status}")
    # A procedure may quote the request, which is not among its evidence.
    query = """
        select text from messages m where exists (
            from experience_evidence e where experience_id = ? and e.session_id = m.session_id
                and (e.seq = m.seq or m.origin = 'human')
        )"""
    texts = connection.execute(query, [experience.experience_id]).fetchall()
    return capsule_of(experience, [text for (text,) in texts])
