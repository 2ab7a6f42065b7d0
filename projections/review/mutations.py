"""Lasting changes of behaviour: proposed by evolve, and decided by the user alone."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from evolve import config
from evolve.errors import InvalidInput
from evolve.events import DECISIONS, ERASED, Proposal, Verdict
from evolve.learning.lessons.mutations import Mutation, identified, mutations_of
from evolve.log.decisions import deciding
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import placing
from evolve.projections.review.evidence import cited, only
from evolve.projections.sql import Row, fetch
from evolve.projections.views.browse import page
from evolve.settings import Settings


def listed(
    connection: Connection,
    *,
    type: str | None = None,
    status: str | None = None,
    project: str | None = None,
    limit: int,
    offset: int = 0,
) -> list[Row]:
    """The latest first."""
    filters = {"type = ?": type, "status = ?": status, "is_project(project, ?)": project}
    return page(connection, "from mutations", filters, "proposed_at desc, name, mutation_id", limit, offset)


def stored(log: Log) -> dict[str, Mutation]:
    return mutations_of(log.read(DECISIONS))


def shown(projector: Projector, name: str) -> Row:
    """With its evidence, its history, and the diff from what is in force, or from what it replaced."""
    mutations = stored(projector.log)
    mutation = _named(mutations, name)
    proposal, approval = mutation.proposal, mutation.approval
    before = _in_force(projector.log.home, mutations.values(), mutation)
    if approval and before == mutation.text:
        before = approval.previous
    files = placing.places(projector, mutation)
    with projector.reading() as connection:
        sources = "select * from experiences where experience_id in (select unnest(?::varchar[])) order by 1"
        return fetch(connection, "from mutations where mutation_id = ?", [proposal.id])[0] | {
            "diff": _diff(proposal, before, mutation.text),
            "experiences": fetch(connection, sources, [list(proposal.experiences)]),
            "evidence": cited(connection, proposal.evidence),
            "files": list(map(str, files)),
            "history": [verdict.verdict for verdict in mutation.verdicts],
        }


def propose(projector: Projector, proposals: Iterable[Proposal]) -> list[Row]:
    """Their rows, each with whether it is `new`. One that was proposed before keeps its status."""
    named = {proposal.id: proposal for proposal in map(identified, proposals)}
    with deciding(projector.log) as decisions:
        new = named.keys() - mutations_of(decisions).keys()
        decisions += [proposal for proposal in named.values() if proposal.id in new]
    return [row | {"new": row["mutation_id"] in new} for row in _rows(projector, list(named))]


def check_approvable(log: Log, name: str) -> None:
    """So that nobody is asked to confirm what would then be refused."""
    _approvable(log.home, stored(log), name)


def approve(projector: Projector, name: str) -> Row:
    """The caller has shown the mutation to the user, and has their confirmation."""
    home = projector.log.home
    with deciding(projector.log) as decisions:
        mutation, previous = _approvable(home, mutations_of(decisions), name)
        proposal = mutation.proposal
        was_default = proposal.type == "setting" and proposal.name not in config.in_file(home)
        if proposal.type == "setting":
            config.store(home, proposal.name, proposal.text)
            projector = _reloaded(projector)
        decisions.append(
            Verdict(
                id="",
                mutation_id=proposal.id,
                verdict="approved",
                text=proposal.text,
                previous=previous,
                was_default=was_default,
            )
        )
    row, files = _rows(projector, [proposal.id])[0], placing.places(projector, mutation)
    placing.settle(projector.log, mutation, files)
    return row | {"files": list(map(str, files))}


def reject(projector: Projector, name: str) -> Row:
    with deciding(projector.log) as decisions:
        mutation = _having(mutations_of(decisions), name, "proposed", "rejected")
        decisions.append(Verdict(id="", mutation_id=mutation.proposal.id, verdict="rejected"))
    return _rows(projector, [mutation.proposal.id])[0]


def roll_back(projector: Projector, name: str) -> Row:
    """Bring back what it replaced. A setting that the user has changed since is left as it is."""
    home = projector.log.home
    with deciding(projector.log) as decisions:
        mutation = _having(mutations_of(decisions), name, "active", "rolled back")
        proposal, approval = mutation.proposal, mutation.approval
        if proposal.type == "setting" and approval and _setting(home, proposal.name) == approval.text:
            config.store(home, proposal.name, None if approval.was_default else approval.previous)
            projector = _reloaded(projector)
        decisions.append(Verdict(id="", mutation_id=proposal.id, verdict="rolled_back"))
    row = _rows(projector, [proposal.id])[0]
    placing.settle(projector.log)
    return row


def _named(mutations: dict[str, Mutation], name: str) -> Mutation:
    return mutations[only(name, mutations, "mutation", "mutations list")]


def _having(
    mutations: dict[str, Mutation], name: str, status: Literal["proposed", "active"], done: str
) -> Mutation:
    mutation = _named(mutations, name)
    if mutation.status != status:
        raise InvalidInput(
            f"{mutation.proposal.id} is {mutation.status}; only what is {status} can be {done}"
        )
    return mutation


def _approvable(home: Path, mutations: dict[str, Mutation], name: str) -> tuple[Mutation, str | None]:
    """The mutation, and what it would replace."""
    mutation = _named(mutations, name)
    if mutation.proposal.text == ERASED:
        raise InvalidInput(
            f"{mutation.proposal.id} drew on a session that was forgotten, and its text is erased. "
            "`evolve skills distill` drafts a new one"
        )
    previous = _in_force(home, mutations.values(), mutation)
    if mutation.status == "active" and previous == mutation.text:
        raise InvalidInput(f"{mutation.proposal.id} is active already")
    return mutation, previous


def _in_force(home: Path, mutations: Iterable[Mutation], mutation: Mutation) -> str | None:
    if mutation.proposal.type == "setting":
        return _setting(home, mutation.proposal.name)
    return next((m.text for m in mutations if m.slot == mutation.slot and m.status == "active"), None)


def _setting(home: Path, key: str) -> str:
    """Its value by config.toml. What a variable says must not be written there by a rollback."""
    return str((config.flatten(msgspec.to_builtins(Settings())) | config.in_file(home))[key])


def _reloaded(projector: Projector) -> Projector:
    return Projector(projector.log, config.load(projector.log.home))


def _rows(projector: Projector, ids: Sequence[str]) -> list[Row]:
    query = "from mutations where mutation_id in (select unnest(?::varchar[])) order by project, name"
    with projector.reading() as connection:
        return fetch(connection, query, [ids])


def _diff(proposal: Proposal, before: str | None, after: str) -> str:
    def lines(text: str | None) -> list[str]:
        return [f"{proposal.name} = {text}"] if proposal.type == "setting" else (text or "").splitlines()

    # With every line as context, the diff shows all of the text that is to be approved.
    return "\n".join(
        difflib.unified_diff(lines(before), lines(after), "before", "after", n=10**6, lineterm="")
    )
