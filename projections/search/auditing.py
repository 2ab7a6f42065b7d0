"""Whether the search index is sound, and holds what the log does."""

from collections import Counter
from pathlib import Path
from zlib import crc32

import msgspec
from tantivy import Occur, Query

from evolve.log.log import Log
from evolve.projections.search.index import SearchIndex, Snapshot, term


def fault_in(copy: Log) -> str | None:
    """`copy` is of a store, with its index. It is changed."""
    index = SearchIndex(copy)
    if not (index.folder / "meta.json").exists():
        return None
    if not (index.as_it_is() and all(map(_is_intact, _files(index.folder)))):
        return "cannot be read"
    kept = _contents(index.current())
    index.drop()
    return None if _contents(index.current()) == kept else "does not match a rebuild from the log"


def _files(folder: Path) -> list[Path]:
    """Those of the last commit. A writer that was killed may have left others unfinished."""
    segments = msgspec.json.decode((folder / "meta.json").read_bytes())["segments"]
    return [
        path
        for segment in segments
        for path in folder.glob(f"{segment['segment_id'].replace('-', '')}.*")
        if path.stat().st_size
    ]


def _is_intact(path: Path) -> bool:
    """tantivy ends each file with JSON that has its checksum, that JSON's length, and four bytes more."""
    data = memoryview(path.read_bytes())
    end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    try:
        return bool(msgspec.json.decode(data[end:-8])["crc"] == crc32(data[:end]))
    except (msgspec.DecodeError, ValueError, KeyError, TypeError):
        return False


def _contents(snapshot: Snapshot) -> tuple[object, Counter[int]]:
    passages = Query.boolean_query([(Occur.Should, term("session", name)) for name in snapshot.sessions])
    return snapshot.sessions, Counter(map(hash, snapshot.all(passages)))
