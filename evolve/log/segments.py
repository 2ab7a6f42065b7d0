"""Sealed events: immutable Parquet files, each with a small index that says where a session's rows are.

A segment counts from the moment its index exists. The index is JSON so that appending needs no pyarrow.
"""

import os
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import file_digest
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec

from evolve.errors import DamagedLog
from evolve.files import replacing, write_atomically
from evolve.log.records import VERSION, Record, check_version, head_of

_ROW_GROUP_BYTES = 2 * 2**20
"""Reading one session decodes whole row groups, so they are small."""


class Span(msgspec.Struct, frozen=True):
    """One session's run of rows in a segment."""

    row: int
    offset: int
    count: int
    last_crc: int


class Index(msgspec.Struct):
    v: int
    sha256: str = ""
    row_groups: list[int] = []
    sessions: dict[str, Span] = {}


class Segments:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.indexes: dict[str, Index] = {}
        self._spans: dict[str, list[tuple[str, Span]]] = {}
        # Sessions are read in the order in which they are stored, so neighbours share a row group.
        self._row_group = lru_cache(maxsize=4)(self._read_row_group)

    def spans(self) -> dict[str, list[tuple[str, Span]]]:
        """Each sealed session's segments and spans, oldest events first."""
        listed = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        names = {name.removesuffix(".json") for name in listed if name.endswith(".json")}
        if names != self.indexes.keys():
            indexes = {name: self.indexes.get(name) or self._read_index(name) for name in names}
            spans = defaultdict(list)
            for name, index in indexes.items():
                for session, span in index.sessions.items():
                    spans[session].append((name, span))
            self._spans = {key: sorted(found, key=lambda f: f[1].offset) for key, found in spans.items()}
            self.indexes = indexes
        return self._spans

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def read(self, name: str, span: Span, start: int) -> Iterator[Record]:
        """The span's records from offset `start` on."""
        edges = [0, *accumulate(self.indexes[name].row_groups)]
        row, end = span.row + max(start - span.offset, 0), span.row + span.count
        while row < end:
            group = bisect_right(edges, row) - 1
            rows = self._row_group(name, group).slice(row - edges[group], end - row)
            offsets, crcs, events, blobs = (column.to_pylist() for column in rows.columns)
            yield from map(Record, offsets, crcs, events, blobs)
            row = edges[group + 1]

    def write(self, sessions: Iterable[tuple[str, list[Record]]]) -> None:
        """Seal the records of some sessions, given in order of session id, as one segment."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        text, number = pa.string(), pa.int64()
        columns = {"session_id": text, "offset": number, "kind": text, "id": text, "at": number}
        schema = pa.schema(
            columns | {"event": text, "blob": text, "crc": pa.uint32()}, {"evolve.format": str(VERSION)}
        )
        index = Index(VERSION)
        path = self.path(f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}")
        with replacing(path) as scratch:
            with pq.ParquetWriter(
                scratch,
                schema,
                compression="zstd",
                compression_level=3,
                use_dictionary=["session_id", "kind"],
                write_statistics=["session_id", "offset", "at"],
                write_page_checksum=True,
            ) as writer:
                for rows in _row_groups(sessions, index):
                    writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))
                    index.row_groups.append(len(rows))
            with scratch.open("rb") as file:
                index.sha256 = file_digest(file, "sha256").hexdigest()
        if index.sessions:
            write_atomically(path.with_suffix(".json"), msgspec.json.encode(index))
        else:
            path.unlink()

    def _read_index(self, name: str) -> Index:
        path = self.folder / f"{name}.json"
        try:
            index = msgspec.json.decode(path.read_bytes(), type=Index)
        except (msgspec.DecodeError, ValueError) as error:
            raise DamagedLog(f"{path} cannot be read: {error}") from None
        check_version(index.v)
        return index

    def _read_row_group(self, name: str, group: int) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.path(name), page_checksum_verification=True) as file:
                rows = file.read_row_group(group, ["offset", "crc", "event", "blob"], use_threads=False)
            return rows.set_column(2, "event", rows["event"].cast(pa.binary()))
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            raise DamagedLog(f"{self.path(name)} cannot be read: {error}") from None


def _row_groups(
    sessions: Iterable[tuple[str, list[Record]]], index: Index
) -> Iterator[list[tuple[Any, ...]]]:
    rows: list[tuple[Any, ...]] = []
    size = total = 0
    for session, records in sessions:
        index.sessions[session] = Span(total, records[0].offset, len(records), records[-1].crc)
        total += len(records)
        for record in records:
            head = head_of(record.data)
            rows.append(
                (session, record.offset, head.kind, head.id, head.at, record.data, record.blob, record.crc)
            )
            size += len(record.data)
            if size >= _ROW_GROUP_BYTES:
                yield rows
                rows, size = [], 0
    if rows:
        yield rows
