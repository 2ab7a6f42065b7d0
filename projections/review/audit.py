"""Checks that the store and its settings keep evolve's promises. No finding repeats a secret."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from evolve.errors import DamagedLog, InvalidInput
from evolve.events import DECISIONS, ForeignVerdict
from evolve.folds.secrets import mask_secrets
from evolve.folds.timeline import moments
from evolve.learning.lessons import capsules, published
from evolve.learning.lessons.teachings import experience_of
from evolve.learning.limits import breaches
from evolve.projections.build.merging import teachings_in
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import mutations
from evolve.projections.review.leaks import leaks

_SHOWN = 20

_DERIVED = {
    "experience": "select experience_id, text from experiences",
    "mutation": "select mutation_id, unnest([text, reason]) from mutations",
    "the injection in": "select session_id || ' at ' || seq, text from injections",
    "the stuck signal in": "select session_id || ' at ' || seq, evidence from stuck_signals",
}


class AuditCheck(Struct):
    check: str
    ok: bool = True
    summary: str = ""
    """What was looked at."""
    failures: int = 0
    problems: list[str] = []
    """The first of them."""

    def fail(self, problem: str) -> None:
        self.ok = False
        self.failures += 1
        self.problems = [*self.problems, problem][:_SHOWN]


def _evidence(check: AuditCheck, projector: Projector, connection: Connection) -> None:
    query = """
        select experience_id, count(e.seq), count(m.seq), count(*) filter (m.origin = 'evolve')
        from experiences left join experience_evidence e using (experience_id)
        left join messages m using (session_id, seq) group by all order by 1"""
    rows = connection.execute(query).fetchall()
    check.summary = f"{len(rows):,} experiences"
    stated = set(map(experience_of, teachings_in(projector.log.read(DECISIONS))))
    for name, links, found, own in rows:
        if (not links and name not in stated) or found < links:
            check.fail(f"{name} has no evidence" if not found else f"some evidence for {name} is missing")
        if own:
            check.fail(f"{name} was learned from evolve's own text")
    texts = dict(connection.execute("select experience_id, text from experiences").fetchall())
    for path, lessons in published.all_published(projector.log.store).items():
        for experience in lessons.experiences:
            if texts.get(experience.experience_id) != experience.text:
                check.fail(f"{path} offers {experience.experience_id} in words that were never mined")


def _approvals(check: AuditCheck, projector: Projector, connection: Connection) -> None:
    known = mutations.stored(projector.log)
    active = {name: mutation for name, mutation in known.items() if mutation.status == "active"}
    check.summary = f"{len(active):,} active mutations"
    approved = {}
    for name, mutation in active.items():
        approved[name] = mutation.text
        if mutation.text != mutation.proposal.text:
            check.fail(f"the text approved for {name} is not the text proposed")
        if mutation.proposal.type == "capsule":
            try:
                approved[name] = capsules.as_experience(
                    capsules.parse(mutation.text.encode()), name, None
                ).text
            except InvalidInput as error:
                check.fail(f"{name} is active and cannot be used: {error}")
    for path, lessons in published.all_published(projector.log.store).items():
        offered = [(skill.mutation_id, skill.text) for skill in lessons.skills]
        for name, text in offered + [(e.experience_id, e.text) for e in lessons.capsules]:
            # A skill loses the entries of lessons that were retracted.
            lines = iter(approved.get(name, "").split("\n"))
            if name not in approved or not all(line in lines for line in text.split("\n")):
                check.fail(f"{path} offers {name} without an approval of that text")
    foreign = (event for event in projector.log.read(DECISIONS) if isinstance(event, ForeignVerdict))
    allowed = {event.mutation_id for event in foreign if event.verdict == "approved"}
    allowed |= {name for name, mutation in known.items() if mutation.approval}
    query = "select session_id, seq, type, sources from injections order by all"
    for session_id, seq, kind, sources in connection.execute(query).fetchall():
        names = [source for source in sources if source.startswith("mut_")]
        if (kind == "skills" and not names) or not allowed.issuperset(names):
            check.fail(f"{session_id} at {seq} was shown a skill or a capsule that was never approved")


def _limits(check: AuditCheck, projector: Projector, connection: Connection) -> None:
    rows = connection.execute(
        "select session_id, count(*) from injections group by all order by 1"
    ).fetchall()
    check.summary = f"{sum(count for _, count in rows):,} injections"
    for session_id, _ in rows:
        for seq, breach in breaches(moments(projector.log.read(session_id)), projector.settings.stuck):
            check.fail(f"{session_id} at {seq}: {breach}")


def _secrets(check: AuditCheck, projector: Projector, connection: Connection) -> None:
    texts = [
        (f"{what} {name}", text)
        for what, query in _DERIVED.items()
        for name, text in connection.execute(query).fetchall()
    ]
    for path, lessons in published.all_published(projector.log.store).items():
        texts += [(str(path), e.text) for e in lessons.experiences + lessons.capsules]
        texts += [(str(path), skill.text) for skill in lessons.skills]
    check.summary = f"{len(texts):,} derived texts"
    for problem in leaks(texts, connection):
        check.fail(problem)


def _permissions(check: AuditCheck, projector: Projector, _: Connection) -> None:
    if os.name == "nt":
        check.summary = "not checked on Windows"
        return
    home, store = projector.log.home, projector.log.store
    # Others may see these two, which hold no transcript, but not change them.
    rules = {home: 0o022, store.config: 0o022 if home.stat().st_mode & 0o011 else 0}
    rules |= dict.fromkeys([*_tree(store.log), *_tree(store.projections)], 0o077)
    check.summary = f"{len(rules):,} files and folders"
    for path, forbidden in rules.items():
        with suppress(FileNotFoundError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & forbidden:
                check.fail(f"{path} is open to other users (mode {mode:o}); `chmod go-rwx` closes it")


def _tree(folder: Path) -> Iterator[Path]:
    yield folder
    # A DuckDB client makes its own journal, and the folder keeps that private.
    yield from (path for path in sorted(folder.rglob("*")) if path.suffix != ".wal")


def _network(check: AuditCheck, projector: Projector, _: Connection) -> None:
    settings, users = projector.settings, []
    if settings.endpoint.url:
        try:
            url = urlsplit(settings.endpoint.url)
        except ValueError:
            url = urlsplit("")
        users.append(f"model calls send transcript text to {url.hostname or 'endpoint.url'}")
        if not url.hostname or url.scheme not in ("http", "https"):
            check.fail("endpoint.url is not an http or https URL")
        elif url.scheme == "http" and not _is_local(url.hostname):
            check.fail(f"endpoint.url would send transcripts to {url.hostname} unencrypted; use https")
        if url.password or mask_secrets(settings.endpoint.url) != settings.endpoint.url:
            check.fail(f"endpoint.url holds a credential; put it in ${settings.endpoint.key_variable}")
    elif settings.summary_model or settings.expansion_model or settings.evolution.reflection_model:
        users.append("a host that passes its own model sends it transcript text")
    if settings.commons.enabled:
        users.append("`evolve commons sync` fetches a git URL that it is given")
    check.summary = "; ".join(users) or "nothing may use the network"


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


CHECKS: dict[str, Callable[[AuditCheck, Projector, Connection], None]] = {
    "evidence": _evidence,
    "approvals": _approvals,
    "limits": _limits,
    "secrets": _secrets,
    "permissions": _permissions,
    "network": _network,
}


def audit(projector: Projector, names: Sequence[str] = tuple(CHECKS)) -> list[AuditCheck]:
    checks = [AuditCheck(name) for name in dict.fromkeys(names)]
    damaged = projector.catch_up().damaged
    with projector.reading() as connection:
        for check in checks:
            try:
                CHECKS[check.check](check, projector, connection)
            except DamagedLog as error:
                check.fail(str(error))
    if damaged:  # what cannot be read cannot be vouched for
        checks.append(AuditCheck("log", False, "run `evolve doctor`", len(damaged), damaged[:_SHOWN]))
    return checks
