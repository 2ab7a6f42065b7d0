"""What another log has forgotten, as a job for this one: another store's, or this store's for its backup."""

from msgspec import structs

from evolve.log.log import Log
from evolve.log.tombstones import Tombstones, hashed
from evolve.upkeep.forgetting import marks
from evolve.upkeep.forgetting.choosing import Families, readable
from evolve.upkeep.forgetting.job import ErasingJob


def news(ours: Tombstones, theirs: Tombstones, *, same_store: bool) -> ErasingJob:
    """In another store, an id that the user chose may be that of another conversation, and stays in use."""
    job = ErasingJob.unfinished(theirs)
    stones = theirs.stones() | job.stones
    stones = {stone if stone.unique or same_store else structs.replace(stone, name="") for stone in stones}
    known = ours.stones()
    stones -= known | {structs.replace(stone, name="") for stone in known}
    files = sorted(set(theirs.files("marks")) - set(ours.files("marks")))
    return ErasingJob(stones, [*theirs.marks_in(files), *job.marks])


def meant(log: Log, families: Families, job: ErasingJob) -> list[str]:
    """The sessions here that are those of its tombstones. A stranger of the same id keeps that open."""
    identities = {stone.identity for stone in job.stones}
    names = {stone.name for stone in job.stones}
    sure = {stone.name for stone in job.stones if stone.unique or not stone.identity}
    unnamed = any(not stone.unique for stone in job.stones)

    def is_meant(session: str) -> bool:
        if hashed(session) in sure:
            return True
        start = families.starts[session]
        if start and start.relation == "subagent" and hashed(start.parent_id or "") in names:
            return True
        may_be = unnamed and not marks.is_unique(session)
        may_be |= marks.base_name(session) != session
        return may_be and not identities.isdisjoint(marks.identities(session, readable(log, session)))

    dead = families.with_dependants(filter(is_meant, families.starts))
    strangers = {hashed(session) for session in families.starts.keys() - set(dead)}
    job.stones = {structs.replace(s, name="") if s.name in strangers else s for s in job.stones}
    return dead
