"""The second step, across sessions: merging each project's lessons into experiences."""

import msgspec

from evolve.events import DECISIONS, Retraction
from evolve.learning.experiences import merge
from evolve.learning.learner import Lesson
from evolve.lessons import publish
from evolve.log.log import Log
from evolve.projections.database import Connection
from evolve.projections.writing import insert, transaction

_OF_PROJECT = "project is not distinct from ?"


def mark_all_stale(connection: Connection) -> None:
    connection.execute("insert into internal.stale_projects select distinct project from internal.lessons")


def refresh(connection: Connection, log: Log) -> None:
    """Merge again the projects that are stale, and hand the result to their live sessions."""
    stale = connection.execute("select distinct project from internal.stale_projects").fetchall()
    if not stale:
        return
    retractions = [event for event in log.read(DECISIONS) if isinstance(event, Retraction)]
    decode = msgspec.msgpack.Decoder(Lesson).decode
    with transaction(connection):
        for (project,) in stale:
            query = f"select session_id, lesson from internal.lessons where {_OF_PROJECT}"
            lessons = connection.execute(query, [project]).fetchall()
            merged = merge([(session, decode(lesson)) for session, lesson in lessons], retractions)
            connection.execute(
                "delete from experience_evidence where experience_id in"
                f" (select experience_id from experiences where {_OF_PROJECT})",
                [project],
            )
            connection.execute(f"delete from experiences where {_OF_PROJECT}", [project])
            rows = [(e.experience_id, e.kind, project, e.text, e.confidence, e.status) for e in merged]
            evidence = {(e.experience_id, link.session_id, link.seq) for e in merged for link in e.evidence}
            insert(connection, "experiences", rows)
            insert(connection, "experience_evidence", sorted(evidence))
            publish(log.home, project, merged)
        connection.execute("delete from internal.stale_projects")
