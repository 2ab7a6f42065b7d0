"""What the hook's shortening alone would have saved in recordings of Claude Code.

python -m evolve.bench.shortening PATH... [--budget N]
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
from msgspec import Struct, structs

from evolve.bench.replay.sources import from_paths
from evolve.context.compaction import judge
from evolve.context.window import Window
from evolve.events import Boundary, Event, Message, Reduction
from evolve.hosts.hooks.claude_code import replaceable
from evolve.hosts.hooks.shortening import shortened
from evolve.session.state import SessionState
from evolve.settings import MIN_BUDGET, Settings
from evolve.tokens import size, tokens


class Saving(Struct):
    results: int = 0
    shortened: int = 0
    result_tokens: int = 0
    result_tokens_saved: int = 0
    input_tokens: int = 0
    """Summed over the requests. The context starts again wherever the host compacted."""
    input_tokens_saved: int = 0

    def add(self, events: Sequence[Event], settings: Settings) -> None:
        state, held, saved = SessionState(Window("")), 0, 0
        for event in events:
            state.apply(moment := state.timeline.add(event), settings)
            if isinstance(event, Boundary) and event.reason == "compaction":
                held = saved = 0
            if not isinstance(event, Message) or event.aside:
                continue
            if event.role == "assistant" and not moment.continues:
                self.input_tokens += held
                self.input_tokens_saved += saved
            held += size(event)
            if moment.result:
                gain = _gain(state, moment.result.call.tool, settings)
                saved += gain
                self.results += 1
                self.shortened += gain > 0
                self.result_tokens += size(event)
                self.result_tokens_saved += gain


def _gain(state: SessionState, tool: str, settings: Settings) -> int:
    """Of the latest result. Claude Code lets no hook replace that of a call which failed."""
    result, gain = structs.replace(state.window.tail[-1], request=state.window.request), 0
    if not result.message.is_error and (whole := replaceable(tool, result.message.text)):
        for event in judge(result, [state.window.working.hidden], settings, partial(shortened, whole)):
            state.add(event, settings)
            gain += tokens(whole.text) - tokens(event.text) if isinstance(event, Reduction) else 0
    return gain


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--budget", type=click.IntRange(MIN_BUDGET), default=Settings().budget)
def _main(paths: tuple[Path, ...], budget: int) -> None:
    saving = Saving()
    for recorded in from_paths(paths, partial(click.echo, err=True)):
        saving.add(recorded.events, Settings(budget=budget))
    click.echo(f"{saving.shortened:,} of {saving.results:,} results are shortened.")
    for name, part, total in (
        ("the results", saving.result_tokens_saved, saving.result_tokens),
        ("all requests", saving.input_tokens_saved, saving.input_tokens),
    ):
        click.echo(f"That saves {part / max(total, 1):.1%} of the {total:,} tokens of {name}.")


if __name__ == "__main__":
    _main()
