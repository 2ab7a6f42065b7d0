"""From files and folders to transcripts. Each file's format is recognised by its content."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Message
from evolve.folds.audience import agent_of
from evolve.formats.fields import scrub
from evolve.formats.transcripts import claude_code, openclaw, recognition
from evolve.formats.transcripts.transcript import Listing, OnProblem, Problem, Transcript
from evolve.importing import json_values, places
from evolve.importing.databases import gemini_store, lcm, openclaw_store, opencode_store, sqlite
from evolve.importing.saved_outputs import with_whole_outputs
from evolve.store.projects import project_of

_PLATFORMS = {"win32": r"[A-Za-z]:[\\/]|\\\\", "darwin": r"/(?:Users|Volumes)/", "linux": r"/(?:home|root)\b"}


def transcripts(paths: Iterable[Path], report: OnProblem) -> Iterator[Transcript]:
    """Raises `NotFound` for a missing path. Whatever else goes wrong is reported, and loses only itself."""
    reader = Reader(report)
    for path, named in places.files_under(paths, report).items():
        yield from reader.read(path, named=named)


class Reader:
    def __init__(self, report: OnProblem) -> None:
        self._report = report
        self._project_of = lru_cache(maxsize=None)(project_of)
        self._listed_in = lru_cache(maxsize=1)(openclaw_store.listed_in)

    def read(self, path: Path, *, named: bool) -> Iterator[Transcript]:
        """A folder may hold anything, but a file that was `named` has to be a transcript."""
        problems: list[Problem] = []
        found = False
        try:
            for transcript in self._recognised(path, problems.append):
                if any(isinstance(event, Message) for event in transcript.events):
                    found = True
                    if transcript.start.host == claude_code.HOST:
                        whole = with_whole_outputs(
                            transcript.events, path, lambda why: problems.append(Problem(path, None, why))
                        )
                        transcript.events = list(whole)
                    yield self._placed(transcript, path)
            if not found:
                problems.append(Problem(path, None, "no messages", "error" if named and problems else "note"))
        except recognition.Unrecognised as error:
            cause = problems[0] if problems else Problem(path, None, str(error))
            if named or (".jsonl" in path.name and problems):
                reason = f"not a transcript: {cause.reason}"
                problems = [Problem(path, cause.line, reason, "error" if named else "warning")]
            else:
                problems = [Problem(path, None, "not a transcript", "note")]
        except (InvalidInput, OSError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            problems.append(Problem(path, None, reason, "error" if named else "warning"))
        finally:
            for problem in problems:
                self._report(problem)

    def _recognised(self, path: Path, report: OnProblem) -> Iterator[Transcript]:
        def warn(line: int | None, reason: str) -> None:
            report(Problem(path, line, reason))

        def listing(id: str) -> Listing | None:
            return self._listed_in(path.parent).get(id) or gemini_store.listing_in(path.parent)

        if opencode_store.is_session_file(path):
            yield from opencode_store.stored_in_files(path, warn)
            return
        with path.open("rb") as file:
            if not file.peek(len(sqlite.MAGIC)).startswith(sqlite.MAGIC):
                values = json_values.values(file, warn)
                yield from recognition.transcripts_in(values, warn, listing)
                return
        with sqlite.opened(path) as database:
            if openclaw_store.TABLE in database.tables:
                yield from openclaw_store.transcripts(database, warn)
            elif database.tables >= lcm.TABLES:
                yield from lcm.transcripts(database, path.parent, warn)
            elif database.tables >= opencode_store.TABLES:
                yield from opencode_store.transcripts(database, warn)
            else:
                raise recognition.Unrecognised(
                    "the database is neither OpenClaw's nor lossless-claw's nor opencode's"
                )

    def _placed(self, transcript: Transcript, path: Path) -> Transcript:
        start, cwd, source = transcript.start, transcript.start.cwd, scrub(str(path.absolute()))
        start = structs.replace(start, source=source, agent=agent_of(structs.replace(start, source=source)))
        transcript.events[0] = structs.replace(
            start,
            program=openclaw.program_of(start),
            project=cwd and self._project_of(cwd),
            platform=next((name for name, root in _PLATFORMS.items() if re.match(root, cwd or "")), None),
        )
        return transcript
