"""Looking for a text in every file of a store, however it is packed."""

import gzip
import io
import zipfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from evolve.log.log import Log
from tests.support.living import rebuilds_alike

_ZSTD = b"\x28\xb5\x2f\xfd"


def _zstd_frames(data):
    """Also those in a database's free blocks, and in a Parquet file that was never finished."""
    start = data.find(_ZSTD)
    while start >= 0:
        unpacker = zstandard.ZstdDecompressor().decompressobj()
        try:
            for at in range(start, len(data), 4096):
                yield unpacker.decompress(data[at : at + 4096])
                if unpacker.eof:
                    break
        except zstandard.ZstdError:
            pass
        start = data.find(_ZSTD, start + 1)


def _rows(path):
    with duckdb.connect(path, read_only=True) as connection:
        for schema, table in connection.execute(
            "select schema_name, table_name from duckdb_tables()"
        ).fetchall():
            yield repr(connection.execute(f'from "{schema}"."{table}"').fetchall()).encode()


def contents(path):
    data = path.read_bytes()
    yield data
    yield b"".join(_zstd_frames(data))
    if data.startswith(b"\x1f\x8b"):
        yield gzip.decompress(data)
    elif data.startswith(b"PAR1") and data[4:].endswith(b"PAR1"):
        yield repr(pq.read_table(pa.BufferReader(data), use_threads=False).to_pylist()).encode()
    elif data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from map(archive.read, archive.namelist())
    elif data[8:12] == b"DUCK":
        yield from _rows(path)


def holding(home, marker):
    """The files that hold it, in their name or their content, as paths within the store."""
    files = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    return {
        path.relative_to(home).as_posix()
        for path in files
        if marker in path.name or any(marker.encode() in data for data in contents(path))
    }


def places(home, marker):
    """The kinds of file that hold it."""
    kinds = ("/".join(name.split("/")[:2]) for name in holding(home, marker))
    return {"tables" if "duckdb" in kind else "runs" if kind.startswith("runs") else kind for kind in kinds}


def everything(home):
    log = Log(home)
    return {session: log.read(session) for session in log.sessions()}


def files_of(home):
    found = (path for path in home.rglob("*") if path.is_file() and path.parent.name != "locks")
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def assert_sound(cli):
    cli("doctor")
    cli("audit", "--all")
    assert rebuilds_alike(cli)
