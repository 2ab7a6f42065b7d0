"""Measures the detectors and lists what is mined: `python -m evolve.bench.detectors`."""

import ast
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from evolve.events import Event, Message
from evolve.formats.openai import Chat, from_chat
from evolve.importing.reader import transcripts
from evolve.learning.findings import Corrected, Lesson, Signal
from evolve.learning.learner import findings_in
from evolve.learning.lessons.experiences import merge
from evolve.settings import Settings

_PATH = click.Path(exists=True, path_type=Path)


def _sessions(paths: Iterable[Path]) -> Iterator[tuple[str, list[Event]]]:
    for transcript in transcripts(list(paths), lambda problem: print(problem, file=sys.stderr)):
        yield transcript.session_id, list(transcript.events)


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


@click.group()
def main() -> None:
    """Recompute the figures in docs/benchmarks.md, with the default settings."""


@main.command()
@click.argument("paths", nargs=-1, required=True, type=_PATH)
def signals(paths: tuple[Path, ...]) -> None:
    """Every stuck signal in the transcripts under PATHS."""
    total = Counter[str]()
    for session_id, events in _sessions(paths):
        found = [finding for finding in findings_in(events, Settings()) if isinstance(finding, Signal)]
        calls = sum(len(event.calls) for event in events if isinstance(event, Message))
        total.update(sessions=1, calls=calls, signals=len(found), stuck=min(len(found), 1))
        for signal in found:
            click.echo(f"{session_id} {signal.seq} {signal.kind}: {signal.evidence}")
    click.echo("{signals} signals in {calls} calls; {stuck} of {sessions} sessions".format_map(total))


@main.command()
@click.argument("paths", nargs=-1, required=True, type=_PATH)
def experiences(paths: tuple[Path, ...]) -> None:
    """Every experience mined from the transcripts under PATHS."""
    lessons = [
        (s, f)
        for s, events in _sessions(paths)
        for f in findings_in(events, Settings())
        if isinstance(f, Lesson)
    ]
    merged = merge(lessons, [])
    for e in sorted(merged, key=lambda e: (e.kind, e.project or "")):
        click.echo(f"{e.kind} {e.status} {e.confidence:.2f} {Path(e.project or '').name}: {e.text}")
    click.echo(dict(Counter(f"{e.status} {e.kind}" for e in merged)))


@main.command()
@click.argument("labels", type=_PATH)
@click.argument("root", type=_PATH)
def corrections(labels: Path, root: Path) -> None:
    """Precision and recall on LABELS, whose lines have `file` (under ROOT), `text` and `correction`."""
    by_file = defaultdict(list)
    for row in _rows(labels):
        by_file[row["file"]].append(row)
    halves = [Counter[tuple[bool, bool]](), Counter[tuple[bool, bool]]()]
    for index, name in enumerate(sorted(by_file)):
        found = [f for _, events in _sessions([root / name]) for f in findings_in(events, Settings())]
        texts = [f.text.strip() for f in found if isinstance(f, Corrected)]
        for row in by_file[name]:
            label = row["text"].strip()  # a long message is labelled by its start
            detected = any(text == label or (len(label) > 200 and text.startswith(label)) for text in texts)
            halves[index % 2][row["correction"], detected] += 1
    for name, n in (("odd files", halves[0]), ("even files", halves[1]), ("all", halves[0] + halves[1])):
        hits, flagged, real = n[True, True], n[True, True] + n[False, True], n[True, True] + n[True, False]
        click.echo(
            f"{name}: {n.total()} turns, precision {hits / max(flagged, 1):.2f} ({hits}/{flagged}), "
            f"recall {hits / max(real, 1):.2f} ({hits}/{real})"
        )


def _chats(steps: list[dict[str, Any]]) -> Iterator[Chat]:
    for step in steps:
        try:
            action = ast.literal_eval(step["action"])
            function = {"name": action["name"], "arguments": action.get("arguments") or action.get("args")}
        except (ValueError, SyntaxError, TypeError, KeyError):
            function = {"name": "step", "arguments": {"action": step["action"]}}
        yield {"role": "assistant", "tool_calls": [{"id": "call", "function": function}]}
        yield {"role": "tool", "tool_call_id": "call", "content": step["result"] or ""}


@main.command()
@click.argument("runs", type=_PATH)
def study(runs: Path) -> None:
    """How many RUNS of the study in arXiv 2506.18824 fire, by their `Repetition` labels."""
    total, fired = Counter[str](), Counter[str]()
    for run in _rows(runs):
        marks = [label == "Repetition" for label in run["pair_labels"]]
        group = "two in a row" if (True, True) in pairwise(marks) else "some" if any(marks) else "none"
        chats = enumerate(_chats(run["steps"]))
        events: list[Event] = [from_chat(chat, id=f"#{i}") for i, chat in chats]
        total[group] += 1
        fired[group] += any(isinstance(finding, Signal) for finding in findings_in(events, Settings()))
    for group in sorted(total):
        click.echo(f"Repetition labels, {group}: {fired[group]} of {total[group]} runs fire")


if __name__ == "__main__":
    main()
