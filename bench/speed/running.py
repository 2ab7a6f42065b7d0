"""The steps of the speed benchmark."""

import json
import os
import platform
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from evolve.bench.speed import synthetic
from evolve.bench.speed.clock import Figure, middle, timed
from evolve.bench.speed.phases import Found
from evolve.bench.speed.processes import ScratchStore
from evolve.bench.speed.targets import SpeedReport, report_of

_HOOKED_MESSAGES = 5000
_STARTS = 15


def run_speed(sizes: Sequence[int], *, rebuild_sessions: int = 0, tell: Callable[[str], None]) -> SpeedReport:
    found: dict[int | None, list[Found]] = {}
    with tempfile.TemporaryDirectory(prefix="evolve-speed-", ignore_cleanup_errors=True) as scratch:

        def store() -> ScratchStore:
            return ScratchStore(Path(tempfile.mkdtemp(dir=scratch), "store"), Path(scratch, "bytecode"))

        tell("Warming up")
        _rehearse(store())
        for size in sorted(set(sizes)):
            tell(f"Measuring {size:,} messages")
            found[size] = [*_imported(store(), size), *_live(store(), size)]
        tell("Measuring the command line and the hook")
        hooked = min(max(sizes), _HOOKED_MESSAGES)
        found[None] = [_starts(store()), _hook(store(), hooked, "hook")]
        with (served := store()).serving():
            found[None].append(_hook(served, hooked, "hook_served"))
        if rebuild_sessions:
            tell(f"Making and rebuilding {rebuild_sessions:,} sessions")
            found[None] += _rebuild(store(), rebuild_sessions)
    machine = f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return report_of(found, machine)


def _rehearse(store: ScratchStore) -> None:
    """A run that is not counted. It leaves compiled bytecode, as an installation has."""
    list(_imported(store, 50))


def _live(store: ScratchStore, size: int) -> Iterator[Found]:
    yield store.phase("converse", "live", size)
    yield store.phase("resume", "live", "reopen")


def _imported(store: ScratchStore, size: int) -> Iterator[Found]:
    source, session = store.home.with_name("session.jsonl"), "openclaw:speed"
    synthetic.write(source, synthetic.openclaw("speed", synthetic.messages(size)))
    source_bytes = source.stat().st_size
    yield Found({"source": Figure(source_bytes / 1e6)})
    # A shared machine's speed drifts, so the yardstick is taken at several moments.
    parses = [store.phase("parse", source)]
    yield _commands(store, "import", ("import", source), ("status",))
    yield Found({"import_again": middle(timed(store.evolve, "import", source) for _ in range(_STARTS))})
    yield _commands(store, "index", ("project",))
    parses.append(store.phase("parse", source))
    yield _has(store, size)
    store.evolve("seal", "--all")
    yield Found({"disk": Figure(store.size() / source_bytes)})
    yield store.phase("resume", session, "first_open")
    yield store.phase("search", session, size)
    yield Found({"disk_searched": Figure(store.size() / source_bytes)})
    grep = "grep", "database migration", "--mode", "full_text"
    yield Found({"grep": middle(timed(store.evolve, *grep) for _ in range(_STARTS))})
    yield store.phase("catch_up", session)
    yield store.phase("search_new", session)
    parses.append(store.phase("parse", source))
    yield Found({"json_loads": middle(parse.figures["json_loads"] for parse in parses)})


def _commands(store: ScratchStore, name: str, *commands: tuple[object, ...]) -> Found:
    peak: list[float] = []
    took = timed(lambda: peak.append(store.peak_megabytes(*commands)))
    return Found({name: took, f"{name}_memory": Figure(peak[0])})


def _has(store: ScratchStore, messages: int) -> Found:
    stored = json.loads(store.evolve("status", "--json"))["messages"]
    return Found(checks={f"the tables have all {messages:,} messages": stored == messages})


def _starts(store: ScratchStore) -> Found:
    listed = partial(store.evolve, "mcp", given=b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n')
    commands = {"help": partial(store.evolve, "--help"), "mcp": listed}
    checks = {"the MCP server lists its tools": b"lcm_grep" in listed()}
    return Found({name: middle(timed(run) for _ in range(_STARTS)) for name, run in commands.items()}, checks)


def _hook(store: ScratchStore, size: int, name: str) -> Found:
    """Claude Code has written a call, and not yet its result, when it starts the hook."""
    transcript = store.home.with_name("speed.jsonl")

    def hook(event: str, **fields: object) -> None:
        payload = {"hook_event_name": event, "session_id": "speed", "transcript_path": str(transcript)}
        store.evolve("hook", given=json.dumps(payload | fields).encode())

    chats = chain.from_iterable(synthetic.turns(seed=2))
    records, written, times = synthetic.claude_code("speed", chats), size, list[Figure]()
    synthetic.write(transcript, islice(records, size))
    hook("Stop")
    call = None
    while len(times) < _STARTS:
        record = next(records)
        block = record["message"]["content"][-1]
        if block["type"] == "tool_result" and call:
            fields = {"tool_name": call["name"], "tool_input": call["input"], "tool_use_id": call["id"]}
            fields["tool_response"] = block["content"]
            times.append(timed(lambda fields=fields: hook("PostToolUse", **fields)))
        call, written = block if block["type"] == "tool_use" else None, written + 1
        synthetic.write(transcript, [record])
    # The hooks have recorded everything but the last result.
    return Found({name: middle(times)}, _has(store, written - 1).checks)


def _rebuild(store: ScratchStore, number: int) -> Iterator[Found]:
    """Each session is 100 events: its start and 99 messages."""
    folder = store.home.with_name("sessions")
    folder.mkdir()
    for seed in range(number):
        synthetic.write(
            folder / f"{seed}.jsonl", synthetic.openclaw(f"s{seed}", synthetic.messages(99, seed))
        )
    store.evolve("import", folder)
    store.evolve("seal", "--all")
    # The two halves of `evolve project --rebuild`.
    yield _commands(store, "rebuild", ("status",))
    yield _commands(store, "rebuild_index", ("project",))
    yield _has(store, 99 * number)
    found = store.phase("catch_up", "openclaw:s0")
    yield Found({f"{name}_large": figure for name, figure in found.figures.items()}, found.checks)
