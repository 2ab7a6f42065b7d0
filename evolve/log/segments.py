"""Sealed events: immutable Parquet files, each with a small index that says where a session's rows are.

A segment counts from the moment its index exists. The index is JSON so that appending needs no pyarrow.
"""

import os
import time
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from hashlib import file_digest
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import msgspec

from evolve.errors import DamagedLog
from evolve.files import replacing, write_atomically
from evolve.log.records import VERSION, Record, check_format, head_of, unflipped

COLUMNS = ["offset", "crc", "event", "blob"]
"""Those that make a `Record`."""
_ENDING = b',"crc":"%08x"}'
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


class _StoredIndex(Index):
    footer: bytes = b""
    """The end of the Parquet file, deflated. Without it, one bad byte there would cost the whole segment."""


class Segments:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.indexes: dict[str, Index] = {}
        self.damaged: dict[str, str] = {}
        """Why some of these indexes were not read, but made again from their Parquet files."""
        self._spans: dict[str, list[tuple[str, Span]]] = {}
        # Sessions are read in the order in which they are stored, so neighbours share a row group.
        self._row_group = lru_cache(maxsize=4)(self._read_row_group)
        self._footer = lru_cache(maxsize=16)(self._read_footer)

    def spans(self) -> dict[str, list[tuple[str, Span]]]:
        """Each sealed session's segments and spans, oldest events first."""
        listed = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        names = {name.removesuffix(".json") for name in listed if name.endswith(".json")}
        if names != self.indexes.keys():
            try:
                indexes = {name: self.indexes.get(name) or self._read_index(name) for name in names}
            except FileNotFoundError:  # replaced meanwhile
                return self.spans()
            self.damaged = {name: why for name, why in self.damaged.items() if name in names}
            spans = defaultdict(list)
            for name, index in indexes.items():
                for session, span in index.sessions.items():
                    spans[session].append((name, span))
            self._spans = {key: sorted(found, key=lambda f: f[1].offset) for key, found in spans.items()}
            self.indexes = indexes
        return self._spans

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def index_path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def unindexed(self) -> list[str]:
        """The Parquet files that are no part of the log. Ask while holding the sealer's lock."""
        names = (path.stem for path in self.folder.glob("*.parquet"))
        return sorted(name for name in names if not self.index_path(name).exists())

    def remove(self, name: str) -> None:
        self.index_path(name).unlink(missing_ok=True)
        self.path(name).unlink(missing_ok=True)

    def read(self, name: str, span: Span, start: int) -> Iterator[Record]:
        """The span's records from offset `start` on."""
        edges = [0, *accumulate(self.indexes.get(name, Index(VERSION)).row_groups)]
        row, end = span.row + max(start - span.offset, 0), span.row + span.count
        while row < end:
            group = bisect_right(edges, row) - 1
            with self.reading(name):
                rows = self._row_group(name, group).slice(row - edges[group], end - row)
                offsets, crcs, events, blobs = (column.to_pylist() for column in rows.columns)
                first = span.offset + row - span.row
                expected = list(range(first, first + min(edges[group + 1], end) - row))
                if offsets != expected or None in events or None in crcs or min(crcs) < 0:
                    raise ValueError("its rows are not those that its index lists")
            yield from map(Record, offsets, crcs, events, blobs)
            row = edges[group + 1]

    def write(self, sessions: Iterable[tuple[str, list[Record]]]) -> None:
        """Seal the records of some sessions, given in order of session id, as one segment."""
        sessions = iter(sessions)
        if (first := next(sessions, None)) is None:
            return
        import pyarrow as pa
        import pyarrow.parquet as pq

        text, number = pa.string(), pa.int64()
        columns = {"session_id": text, "offset": number, "kind": text, "id": text, "at": number}
        schema = pa.schema(
            columns | {"event": text, "blob": text, "crc": pa.uint32()}, {"evolve.format": str(VERSION)}
        )
        index = _StoredIndex(VERSION)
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
                for rows in _row_groups(chain([first], sessions), index):
                    writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))
                    index.row_groups.append(len(rows))
            with scratch.open("rb") as file:
                index.sha256 = file_digest(file, "sha256").hexdigest()
                file.seek(-8 - pq.read_metadata(scratch).serialized_size, os.SEEK_END)
                index.footer = zlib.compress(file.read())
        try:
            body = msgspec.json.encode(index)[:-1]
            write_atomically(self.index_path(path.stem), body + _ENDING % zlib.crc32(body))
        finally:
            if not self.index_path(path.stem).exists():
                path.unlink()

    def open(self, name: str, *, verified: bool = True) -> Any:
        """The Parquet file, by the index's copy of its footer if there is a sound one."""
        import pyarrow.parquet as pq

        return pq.ParquetFile(
            self.path(name), metadata=self._footer(name), page_checksum_verification=verified
        )

    def derived_index(self, name: str) -> Index:
        """What the Parquet file itself says of its rows, as far as it can be read."""
        index, row = Index(VERSION), 0
        with suppress(DamagedLog), self.reading(name), self.open(name) as file:
            check_format(b'{"v":%b}' % file.schema_arrow.metadata[b"evolve.format"], self.path(name))
            for group in range(file.num_row_groups):
                index.row_groups.append(file.metadata.row_group(group).num_rows)
                with suppress(DamagedLog), self.reading(name):
                    rows = file.read_row_group(group, ["session_id", "offset", "crc"], use_threads=False)
                    for at, (session, offset, crc) in enumerate(zip(*rows.to_pydict().values(), strict=True)):
                        first = index.sessions.get(session) or Span(row + at, offset, 0, 0)
                        index.sessions[session] = Span(
                            first.row, first.offset, offset + 1 - first.offset, crc
                        )
                row += index.row_groups[-1]
        return index

    def _read_index(self, name: str) -> Index:
        path = self.index_path(name)
        try:
            data = path.read_bytes().rstrip()
            if not _has_checksum(unflipped(data) or b""):
                check_format(data, path)
            index = msgspec.json.decode(data, type=Index)
            if (b',"crc":"' in data or b'"footer":"' in data) and not _has_checksum(data):
                raise ValueError("it does not match its checksum")
        except (OSError, msgspec.DecodeError, ValueError, RecursionError) as error:
            if not os.path.lexists(path):
                raise
            self.damaged[name] = f"{path} cannot be read: {error}"
            return self.derived_index(name)
        return index

    def _read_footer(self, name: str) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with suppress(OSError, ValueError, msgspec.DecodeError, zlib.error):
            packed = msgspec.json.decode(self.index_path(name).read_bytes(), type=_StoredIndex).footer
            return pq.read_metadata(pa.BufferReader(zlib.decompressobj().decompress(packed, 2**26)))
        return None

    def _read_row_group(self, name: str, group: int) -> Any:
        import pyarrow as pa

        with self.open(name) as file:
            rows = file.read_row_group(group, COLUMNS, use_threads=False).select(COLUMNS)
        return rows.set_column(2, "event", rows["event"].cast(pa.binary()))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        import pyarrow as pa

        try:
            yield
        except (OSError, LookupError, ValueError, TypeError, pa.ArrowException) as error:
            raise DamagedLog(f"{self.path(name)} cannot be read: {error}") from None


def _has_checksum(index: bytes) -> bool:
    body = index.rpartition(b',"crc":"')[0]
    return index == body + _ENDING % zlib.crc32(body)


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
