"""The JSON values in a file: one a line or indented, plain or compressed, whole or damaged."""

import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from typing import Any

import msgspec

from evolve import regex
from evolve.errors import InvalidInput
from evolve.formats.fields import scrub
from evolve.formats.transcripts.transcript import LOST, Warn
from evolve.log.records import nested_beyond

MAX_UNPACKED = 2**30
MAX_VALUE = 256 * 2**20
"""In characters: a line, or a file of indented JSON."""
MAX_DEPTH = 200

_ZSTD, _GZIP = b"\x28\xb5\x2f\xfd", b"\x1f\x8b"
_MOST_STRAY_LINES = 100
_MOST_STRAYS = 200
_STEP = 1024
"""Compressed bytes are read so few at a time that a step cannot unpack to much."""
_SPACE = regex.lazy(r"[\s\ufeff\0]*")
_OPENING = regex.lazy(r'\{\s*"[^"]*"')
_RECORD = regex.lazy(r'[\[\s]*\{\s*"')
_BRACKET = regex.lazy(r"[{\[]")
_TOO_DEEP = f"JSON nested more than {MAX_DEPTH} levels deep"

_decode = msgspec.json.Decoder().decode
_decode_at = json.JSONDecoder().raw_decode


def values(file: io.BufferedReader, warn: Warn) -> Iterator[tuple[int, Any]]:
    """Each value with its line. Raises `InvalidInput` if the file is beyond a limit."""
    # In a log or a source file, the text in front of some JSON is no accident.
    is_json = ".json" in Path(str(getattr(file, "name", ""))).name
    if file.peek(4).startswith((_ZSTD, _GZIP)):
        file = io.BufferedReader(_Joined(unpack(file.read(), partial(warn, None), MAX_UNPACKED)))
    # Bytes that are not text become lone surrogates, and are reported with their line as those are.
    with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape") as text:
        try:
            yield from _lines(text, warn, is_json)
        except UnicodeDecodeError as error:
            warn(None, f"the rest of the file is not {error.encoding} text")


def unpack(data: bytes, warn: Callable[[str], None], limit: int) -> Iterator[bytes]:
    """All that can be read of zstd or gzip frames. They are measured first, so a refusal costs no memory."""
    if any(size > limit for size in accumulate(map(len, _chunks(data, warn)))):
        raise InvalidInput(f"it unpacks to more than {limit // 2**20} MiB")
    return filter(None, _chunks(data, lambda _: None))


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _chunks(data: bytes, warn: Callable[[str], None]) -> Iterator[bytes]:
    import zstandard

    zstd, position = zstandard.ZstdDecompressor(), 0
    while position < len(data):
        frame = zlib.decompressobj(31) if data.startswith(_GZIP) else zstd.decompressobj()
        while not frame.eof:
            if not (step := data[position : position + _STEP]):
                warn("the compressed data is cut short")
                return
            try:
                yield frame.decompress(step)
            except (zstandard.ZstdError, zlib.error) as error:
                warn(f"the compressed data is damaged after byte {position}: {error}")
                return
            position += len(step)
        position -= len(frame.unused_data)


def _lines(file: io.TextIOWrapper, warn: Warn, is_json: bool) -> Iterator[tuple[int, Any]]:
    first = True
    for number in count(1):
        if not (line := _within_limit(file.readline(MAX_VALUE + 1))):
            return
        if line.isspace():
            continue
        if is_json and (strays := strays_in(line, indented=first)):
            warn(number, f"stray characters in front of the JSON were skipped: {line[:strays]!r:.40}")
            line = line[strays:]
        if first and not line[_skip_space(line, 0) :].startswith(("{", "[")):
            # Most files in a folder are not JSON at all, and are not worth reading to the end.
            if number > _MOST_STRAY_LINES:
                return
            warn(number, "not JSON")
            continue
        if first and _runs_on(line):
            yield from _salvage(_within_limit(line + file.read(MAX_VALUE)), number, warn)
            return
        first = False
        for value in value_in(line, number, warn):
            yield number, value


def strays_in(line: str | bytes, *, indented: bool = False) -> int:
    """How much stands in front of a whole record, or of the first line of `indented` JSON."""
    head = line[:_MOST_STRAYS]
    head = head if isinstance(head, str) else head.decode("latin-1")
    if head.startswith('{"') or _RECORD.match(head, start := _skip_space(head, 0)):
        return 0
    for found in _BRACKET.finditer(head, start):
        rest = line[found.start() :]
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            if (indented and isinstance(rest, str) and _runs_on(rest)) or _decode(rest):
                return found.start() if found.start() > start else 0
    return 0


def value_in(text: str | bytes, line: int, warn: Warn) -> list[Any]:
    """The value in a line or a database's cell. It is `LOST` if damaged, and a lost newline gives two."""
    text = text if isinstance(text, str) else text.decode(errors="surrogateescape")
    try:
        value = _decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return [value for _, value in _salvage(text, line, warn)]
    return [_checked(value, line, warn) if text.count("{") + text.count("[") > MAX_DEPTH else value]


def _within_limit(text: str) -> str:
    if len(text) > MAX_VALUE:
        raise InvalidInput(f"it holds a line or a JSON document of more than {MAX_VALUE // 2**20} MiB")
    return text


def _runs_on(line: str) -> bool:
    """Whether the line is the good beginning of a value, as the first line of indented JSON is."""
    try:
        _decode_at(line, _skip_space(line, 0))
    except json.JSONDecodeError as error:
        return error.pos == len(line)
    except (ValueError, RecursionError):
        pass
    return False


def _salvage(text: str, line: int, warn: Warn) -> Iterator[tuple[int, Any]]:
    """Every value in the text, going on after damage from the next place where one may begin."""
    position = counted = 0
    while (position := _skip_space(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _decode_at(text, position)
        except (ValueError, RecursionError) as error:
            end = text.find("\n{", position) + 1 or len(text)
            torn, position = text[position:end].rstrip(), end
            yield line, LOST
            if isinstance(error, json.JSONDecodeError):
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                warn(
                    line + torn.count("\n", 0, error.pos - counted), f"half-written or invalid JSON ({cause})"
                )
                yield from ((line, _checked(value, line, warn)) for value in _glued(torn))
            else:
                warn(line, _TOO_DEEP if isinstance(error, RecursionError) else "a number has too many digits")
        else:
            yield line, _checked(value, line, warn)


def _glued(torn: str) -> list[Any]:
    """A whole record that was appended to a torn one. It opens as that did, and ends the line."""
    if "\n" in torn or not (opening := _OPENING.match(torn)):
        return []
    start = len(torn)
    with suppress(ValueError, RecursionError):
        while (start := torn.rfind(opening[0], 1, start)) > 0:
            value, end = _decode_at(torn, start)
            if end == len(torn):
                return [value]
    return []


def _checked(value: Any, line: int, warn: Warn) -> Any:
    if nested_beyond(MAX_DEPTH, [value]):
        warn(line, _TOO_DEEP)
        return LOST
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        warn(line, "a lone surrogate, or a byte that is not UTF-8, was replaced with U+FFFD")
        return scrub(value)
    return value


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
