"""What the golden logs fold to, as text that diffs well. `make golden` runs this to accept a change."""

import json
import shutil
from datetime import UTC, datetime
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from evolve.bench.replay.baselines import BASELINES
from evolve.bench.replay.replaying import run_replay
from evolve.bench.replay.sources import from_store
from evolve.config import flatten
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.sql import fetch
from evolve.projections.tables import TABLES
from evolve.settings import Settings

STORE = Path(__file__).parent / "store"
EXPECTED = Path(__file__).parent / "expected"

_LONGEST = 160


def _fail(problem):
    raise AssertionError(problem)


def _cell(value):
    """A long text is its start and a hash, so that a row stays readable and any change still shows."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str) and len(value) > _LONGEST:
        return f"{value[:80]}… {len(value)} characters, {sha256(value.encode()).hexdigest()[:8]}"
    return value


def _tables(log):
    with Projector(log, Settings(), _fail).reading() as connection:
        for table in TABLES:
            if not table.startswith("internal."):
                rows = fetch(connection, f"from {table} order by all")
                cells = ({name: _cell(value) for name, value in row.items()} for row in rows)
                yield f"{table}.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in cells)


def _replay(log):
    """One figure a line, under its whole name."""
    report = run_replay(from_store(log, _fail), Settings(), budgets=[2000, 5000], policies=list(BASELINES))
    found = msgspec.to_builtins(report)
    figures = {
        **{key: found[key] for key in ("verdict", "fingerprint", "recorded", "recommended_budget")},
        **{f"at {result['budget']}": result["arms"] for result in found["budgets"]},
        **{session["session_id"]: session["arms"]["on"] for session in found["sessions"]},
        **{f"miss {number}": json.dumps(miss) for number, miss in enumerate(found["misses"], 1)},
    }
    return "".join(f"{name}: {value}\n" for name, value in flatten(figures).items())


def folded(home):
    """Each expected file's name and text. `home` is a copy, since projecting writes to it."""
    log = Log(home)
    return {**dict(_tables(log)), "replay.txt": _replay(log)}


def drift(found):
    """A diff against the expected files; empty if there is none."""
    expected = {path.name: path.read_text("utf-8") for path in EXPECTED.iterdir()}
    lines = []
    for name in sorted(expected.keys() | found.keys()):
        before, after = (files.get(name, "").splitlines() for files in (expected, found))
        lines += unified_diff(before, after, f"expected/{name}", "now", n=0, lineterm="")
    return "\n".join(lines)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        found = folded(shutil.copytree(STORE, Path(scratch, "store")))
    shutil.rmtree(EXPECTED, ignore_errors=True)
    EXPECTED.mkdir()
    for name, text in found.items():
        (EXPECTED / name).write_bytes(text.encode())
