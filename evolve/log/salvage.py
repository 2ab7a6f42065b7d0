"""Reading what is still intact in damaged files. It changes nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from evolve.errors import DamagedLog
from evolve.log import records
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.log.segments import COLUMNS, Index, Segments
from evolve.log.stream import is_torn, lines_of

_BEFORE_LINE = re.compile(rb'(?=\{"v":\d+,"crc":")')


def hot_records(path: Path) -> Iterator[tuple[str, Record] | None]:
    """Each intact line, and a None for each damaged one. Damage may have joined two lines."""
    with path.open("rb") as file:
        for line in lines_of(file):
            if found := records.from_line(line, path) or records.from_line(records.unflipped(line) or b""):
                yield found
            elif not is_torn(line) or len(_BEFORE_LINE.findall(line)) > 1:
                for part in filter(bytes.strip, _BEFORE_LINE.split(line)):
                    yield records.from_line(part[:-1]) or records.from_line(part[: part.rfind(b"}") + 1])


def sealed_records(segments: Segments, name: str, index: Index) -> Iterator[tuple[str, Record]]:
    """Each intact row. The index says whose it is, so it does not matter if that column is damaged."""
    places = (
        (row, session, span.offset + row - span.row)
        for session, span in sorted(index.sessions.items(), key=lambda item: item[1].row)
        for row in range(span.row, span.row + span.count)
    )
    rows = enumerate(_rows(segments, name, index.row_groups))
    for wanted, session, offset in places:
        crc, data, blob, verified = next((row for at, row in rows if at >= wanted), (None, None, None, False))
        if data is None:
            continue
        with suppress(ValueError):
            own = records.to_line(session, offset, data, blob)[1]
            if verified or crc == own:
                yield session, Record(offset, own if crc is None else crc, data, blob)


def _rows(segments: Segments, name: str, sizes: list[int]) -> Iterator[tuple[Any, Any, Any, bool]]:
    """The checksum, event and blob of every row, and whether its pages vouch for it."""
    for group, size in enumerate(sizes):
        columns = [_column(segments, name, group, column, size) for column in COLUMNS[1:]]
        (crcs, has_crcs), (events, has_events), (blobs, has_blobs) = columns
        # A row whose own checksum is lost is believed on the strength of its pages' checksums.
        verified = has_events and has_blobs
        for crc, event, blob in zip(crcs, events, blobs, strict=True):
            yield crc if has_crcs or not verified else None, event, blob and blob.decode("latin-1"), verified


def _column(segments: Segments, name: str, group: int, column: str, size: int) -> tuple[list[Any], bool]:
    """A page with a bad checksum often still unpacks, with most of its values right."""
    import pyarrow as pa

    for verified in (True, False):
        with suppress(DamagedLog), segments.reading(name), segments.open(name, verified=verified) as file:
            values = file.read_row_group(group, [column], use_threads=False)[column]
            if column != "crc":
                values = values.cast(pa.binary())
            values.validate(full=True)
            if len(values) == size:
                return values.to_pylist(), verified
    return [None] * size, False


def strays(log: Log, name: str) -> Iterator[str]:
    """The sessions that have more in this unindexed file than in the log.

    There are none if a seal died before it wrote the index, and some if the index was lost afterwards.
    """
    index = log.segments.derived_index(name)
    if not index.sessions or sum(span.count for span in index.sessions.values()) != sum(index.row_groups):
        raise DamagedLog(f"{log.segments.path(name)} has no index, and cannot be read")
    for session, span in index.sessions.items():
        last, held = (span.offset + span.count - 1, span.last_crc), False
        edited = log.tombstones.unfinished.exists()  # so the checksums may differ
        with suppress(DamagedLog):
            found = (record for record, _ in log.stream(session).scan())
            held = any(record.offset == last[0] and (edited or record.crc == last[1]) for record in found)
        if not held and not log.tombstones.cover(session):
            yield session
