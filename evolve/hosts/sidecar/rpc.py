"""JSON-RPC 2.0 over a pair of pipes, in both directions."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from threading import Event, Lock, Thread
from typing import IO, Any, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from evolve.errors import EvolveError, InvalidInput
from evolve.hosts.sidecar.protocol import METHODS, About

Result = TypeVar("Result")
_Id = int | str | UnsetType | None
Handler = Callable[[Any], object]

answering = ContextVar[int | str]("answering")
"""The id of the request that this thread works for."""

MAX_LINE_BYTES = 512 * 2**20

_NOT_JSON, _NOT_A_REQUEST, _NO_METHOD, _BAD_PARAMS, _FAILED = -32700, -32600, -32601, -32602, -32000


class Refused(EvolveError):
    """The other side answered with an error, or went away."""


class _Fault(Struct):
    message: str


class _Envelope(Struct):
    id: _Id = UNSET
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw(b"{}")
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: _Fault | None = None


class Peer:
    def __init__(self, output: IO[bytes]) -> None:
        self._output, self._writing = output, Lock()
        self._ids = count(1)
        self._asked: dict[object, Future[_Envelope]] = {}
        self._latest: dict[str, Event] = {}
        """For each session, set once its latest request is out of the way."""
        self._open = True

    def serve(self, input: IO[bytes], handle: Handler, slow: Collection[type]) -> None:
        """Until the input ends. A `slow` request starts in its turn, and later ones do not wait for it."""
        for line in filter(bytes.strip, self._lines(input)):
            try:
                message = msgspec.json.decode(line, type=_Envelope)
            except msgspec.ValidationError as error:
                self._fail(None, _NOT_A_REQUEST, str(error))
            except (ValueError, RecursionError) as error:
                self._fail(None, _NOT_JSON, str(error))
            else:
                self._take(message, handle, slow)
        self._open = False
        for reply in list(self._asked.values()):
            reply.set_result(_Envelope(error=_Fault("the host has gone")))
        for done in list(self._latest.values()):
            done.wait()

    def ask(self, method: str, params: Struct, result: type[Result], timeout: float) -> Result:
        id, reply = next(self._ids), Future[_Envelope]()
        self._asked[id] = reply
        try:
            if not self._open:
                raise Refused("the host has gone")
            self._write(id=id, method=method, params=params)
            if error := (answer := reply.result(timeout)).error:
                raise Refused(error.message)
            return msgspec.json.decode(answer.result, type=result)
        except TimeoutError:
            raise Refused(f"the host did not answer within {timeout:g} s") from None
        except msgspec.ValidationError as error:
            raise Refused(f"the host's answer to {method} cannot be used: {error}") from None
        finally:
            self._asked.pop(id, None)

    def notify(self, method: str, params: Struct) -> None:
        self._write(method=method, params=params)

    def _lines(self, input: IO[bytes]) -> Iterator[bytes]:
        while line := input.readline(MAX_LINE_BYTES + 1):
            if len(line) <= MAX_LINE_BYTES:
                yield line
                continue
            self._fail(None, _NOT_A_REQUEST, f"a line is longer than {MAX_LINE_BYTES >> 20} MiB")
            while line and not line.endswith(b"\n"):
                line = input.readline(2**20)

    def _take(self, message: _Envelope, handle: Handler, slow: Collection[type]) -> None:
        if message.method is None:
            if reply := self._asked.pop(message.id, None):
                reply.set_result(message)
            return None
        if message.method not in METHODS:
            return self._fail(message.id, _NO_METHOD, f"there is no method {message.method!r:.80}")
        try:
            params = msgspec.json.decode(message.params, type=METHODS[message.method][0])
        except (ValueError, RecursionError) as error:
            return self._fail(message.id, _BAD_PARAMS, f"{message.method}: {error}")
        if not isinstance(params, About):
            return self._answer(message.id, handle, params)
        before, done = self._latest.get(params.session), Event()
        self._latest[params.session] = done

        def work() -> None:
            if before:
                before.wait()
            if type(params) in slow:
                done.set()
            try:
                self._answer(message.id, handle, params)
            finally:
                done.set()

        return Thread(target=work, daemon=True).start()

    def _answer(self, id: _Id, handle: Handler, params: Struct) -> None:
        answering.set(id if isinstance(id, int | str) else "")
        try:
            result = handle(params)
            if id is not UNSET:
                self._write(id=id, result=result)
        except (EvolveError, OSError) as error:
            self._fail(id, _BAD_PARAMS if isinstance(error, InvalidInput) else _FAILED, str(error))
        except Exception as error:  # a fault in one request must not cost the other sessions their engine
            self._fail(id, _FAILED, f"internal error: {error!r}")

    def _fail(self, id: _Id, code: int, message: str) -> None:
        if id is not UNSET:
            self._write(id=id, error={"code": code, "message": message})

    def _write(self, **message: object) -> None:
        line = msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n"
        # JSON allows these in a string, and Node's readline ends a line at them.
        line = line.replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")
        with self._writing, suppress(OSError):  # the input ends too, and what was recorded is then closed
            self._output.write(line)
            self._output.flush()
