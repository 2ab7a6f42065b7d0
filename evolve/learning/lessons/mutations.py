"""The fold from the user's decisions to what is in force."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from evolve.events import Event, Proposal, Verdict
from evolve.ids import digest

MutationStatus = Literal["proposed", "active", "superseded", "rejected", "rolled_back"]


class Mutation(Struct):
    proposal: Proposal
    status: MutationStatus = "proposed"
    verdicts: list[Verdict] = []

    @property
    def slot(self) -> tuple[str, str | None, str]:
        """Shared by the versions of one thing."""
        return self.proposal.type, self.proposal.project, self.proposal.name

    @property
    def approval(self) -> Verdict | None:
        return next((verdict for verdict in reversed(self.verdicts) if verdict.verdict == "approved"), None)

    @property
    def text(self) -> str:
        """What the user approved, else what is proposed."""
        return self.approval.text if self.approval else self.proposal.text


def identified(proposal: Proposal) -> Proposal:
    """With an id drawn from its content, so that what was rejected does not come back as new."""
    name = digest(proposal.type, proposal.project or "", proposal.name, proposal.text)
    return structs.replace(proposal, id=f"mut_{name}")


def mutations_of(decisions: Iterable[Event]) -> dict[str, Mutation]:
    """By id, oldest first. An approval supersedes the version in force, and a rollback brings that back."""
    mutations: dict[str, Mutation] = {}
    approved: dict[tuple[str, str | None, str], list[Mutation]] = defaultdict(list)
    for event in decisions:
        if isinstance(event, Proposal):
            mutations.setdefault(event.id, Mutation(event))
        elif isinstance(event, Verdict) and (mutation := mutations.get(event.mutation_id)):
            mutation.verdicts.append(event)
            versions = approved[mutation.slot]
            versions[:] = [version for version in versions if version is not mutation]
            if event.verdict == "approved":
                versions.append(mutation)
            else:
                mutation.status = event.verdict
            for version in versions:
                version.status = "active" if version is versions[-1] else "superseded"
    return mutations
