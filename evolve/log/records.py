"""An event as it is stored, and the checksummed line that holds it in a hot file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args
from zlib import crc32

import msgspec

from evolve.errors import InvalidInput, NewerFormat
from evolve.events import Event, Message, Opaque, Unknown

VERSION = 1
MAX_EVENT_BYTES = 256 * 2**20
MAX_DEPTH = 256
"""Far enough below Python's own limit that an event can be read from any depth of calls."""
MAX_LINE_BYTES = 16 * 2**20
"""Large events are in blobs, so a longer line is damage."""


class Record(msgspec.Struct, gc=False):
    offset: int
    crc: int
    data: bytes
    """The event's JSON; only its kind, id and time if the rest is in a blob."""
    blob: str | None = None


class Head(msgspec.Struct, gc=False):
    """What every event has, of whatever kind."""

    kind: str
    id: str
    at: int | None = None


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    session: str
    offset: int
    event: msgspec.Raw
    blob: str | None = None


class _Versioned(msgspec.Struct):
    v: int


_KINDS = {kind.__struct_config__.tag for kind in get_args(Event)}
_OPENING = b'{"v":%d,"crc":"%08x",'
_OPENING_SIZE = len(_OPENING % (VERSION, 0))

_encode = msgspec.json.Encoder().encode
_decode_event = msgspec.json.Decoder(Event).decode
_decode_line = msgspec.json.Decoder(_Line).decode
head_of = msgspec.json.Decoder(Head).decode


def encode(event: Event) -> bytes:
    """msgspec checks types only when it decodes, and an unreadable event must never reach the log."""
    try:
        if isinstance(event, Message):
            free = [
                b.data if isinstance(b, Opaque) else b.extra
                for b in event.blocks
                if b.extra or isinstance(b, Opaque)
            ]
            if (free or event.extra) and nested_beyond(MAX_DEPTH, [event.extra, *free]):
                raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        data = _encode(event)
        if len(data) > MAX_EVENT_BYTES:
            raise ValueError(f"it is larger than {MAX_EVENT_BYTES // 2**20} MiB")
        _decode_event(data)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InvalidInput(f"cannot store the {type(event).__name__.lower()}: {error}") from None
    return data


def nested_beyond(depth: int, level: Iterable[Any]) -> bool:
    for _ in range(depth + 1):
        # By identity, or a value that holds itself twice would double at each level.
        if not (outer := {id(item): item for item in level if isinstance(item, dict | list | tuple)}):
            return False
        level = [item for it in outer.values() for item in (it.values() if isinstance(it, dict) else it)]
    return True


def decode(data: bytes) -> Event:
    try:
        event: Event = _decode_event(data)
    except msgspec.ValidationError as error:
        head = head_of(data)
        if head.kind in _KINDS:
            raise NewerFormat(f"event {head.id!r} needs a later release of evolve: {error}") from None
        return Unknown(id=head.id, at=head.at)
    return event


def to_line(session: str, offset: int, data: bytes, blob: str | None = None) -> tuple[bytes, int]:
    """The line and its checksum, which covers all that follows the `crc` field."""
    body = _encode(_Line(session, offset, msgspec.Raw(data), blob))[1:]
    crc = crc32(body)
    return b"%b%b\n" % (_OPENING % (VERSION, crc), body), crc


def has_checksum(line: bytes, crc: int) -> bool:
    return line.startswith(_OPENING % (VERSION, crc))


def from_line(line: bytes, path: Path | None = None) -> tuple[str, Record] | None:
    """The session and record of a whole line, or None if it is damaged."""
    crc = crc32(line[_OPENING_SIZE:].rstrip(b"\r\n"))
    if has_checksum(line, crc):
        stored = _decode_line(line)
        return stored.session, Record(stored.offset, crc, bytes(stored.event), stored.blob)
    if not ((sound := unflipped(line)) and has_checksum(sound, crc)):
        check_format(line, path)
    return None


def unflipped(data: bytes) -> bytes | None:
    """A line or an index with this format's number, if its own is one bit from that.

    Its checksum then tells whether it is a damaged one of this format, or of a later one.
    """
    ours = b'{"v":%d' % VERSION
    apart = int.from_bytes(data[: len(ours)]) ^ int.from_bytes(ours)
    return ours + data[len(ours) :] if apart < 256 and apart.bit_count() == 1 else None


def check_format(data: bytes, path: Path | None) -> None:
    """Refuse a line or an index from a later release, whatever else has changed in it."""
    try:
        version = msgspec.json.decode(data, type=_Versioned).v
    except (msgspec.DecodeError, ValueError, RecursionError):
        return
    if version > VERSION:
        raise NewerFormat(
            f"{path or 'the log'} is in format {version} and this release reads {VERSION}: upgrade evolve"
        )
