"""The measures and their targets, and the table that shows them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from evolve.bench.speed.clock import Figure
from evolve.bench.speed.phases import Found

Unit = Literal["ms", "MB", "x"]

_UNIT, _UNIT_MEGABYTES = 800, 106
"""Milliseconds that `json.loads` takes over 100,000 messages on the machine for which the targets are set."""
_MEASURES: dict[str, tuple[str, Unit, float | None]] = {
    "source": ("The source JSONL", "MB", None),
    "json_loads": ("`json.loads` over it", "ms", None),
    "append": ("Append, unsynced", "ms", 0.15),
    "append_synced": ("Append that ends a turn, synced", "ms", None),
    "assemble": ("Assemble a turn", "ms", 3),
    "assemble_growth": ("The same, against the smallest session", "x", 2),
    "reopen": ("Reopen and assemble", "ms", 1000),
    "first_open": ("Open an import, summarise it and assemble", "ms", 15 * _UNIT),
    "import": ("Import, then all tables", "ms", 9 * _UNIT),
    "import_memory": ("Peak memory of that", "MB", 456),
    "import_again": ("Import the same file again", "ms", None),
    "import_again_ratio": ("The same, against `evolve --help`", "x", 2),
    "index": ("Then the search index", "ms", 10 * _UNIT),
    "index_memory": ("Peak memory of that", "MB", 500),
    "disk": ("Disk against the source, sealed, with tables and index", "x", 1.1),
    "disk_searched": ("The same, summarised", "x", None),
    "first_regex": ("A process's first search, by regex", "ms", None),
    "first_ranked": ("Its first by words, which indexes the summaries", "ms", None),
    "regex_rare": ("Regex search, rare name", "ms", 150),
    "regex_common": ("Regex search, `timeout.*retry`", "ms", 150),
    "ranked_rare": ("Ranked search, rare word", "ms", 3),
    "ranked_common": ("Ranked search, common words", "ms", 15),
    "ranked_chinese": ("Ranked search, Chinese", "ms", 15),
    "search_memory": ("Memory of that process", "MB", None),
    "grep": ("`evolve grep --mode full_text`", "ms", 250),
    "ranked_after_turn": ("Ranked search for the turn just appended", "ms", None),
    "catch_up": ("Catch up after a turn", "ms", 300),
    "catch_up_slowest": ("The slowest of those", "ms", 500),
    "help": ("`evolve --help`", "ms", 150),
    "mcp": ("`evolve mcp`, listing its tools", "ms", 500),
    "hook": ("Claude Code's tool hook, by itself", "ms", 100),
    "hook_served": ("The same while `evolve mcp` runs", "ms", 100),
    "rebuild": ("Rebuild the tables of many sessions", "ms", 45_000),
    "rebuild_memory": ("Peak memory of that", "MB", 1000),
    "rebuild_index": ("Then their search index", "ms", None),
    "catch_up_large": ("Catch up after a turn in that store", "ms", 300),
    "catch_up_slowest_large": ("The slowest of those", "ms", None),
}
_PEER = {
    "append": "0.97 ms",
    "assemble": "743 ms",
    "import": "48.5 s",
    "disk": "4.6x",
    "regex_rare": "540 to 724 ms",
    "regex_common": "540 to 724 ms",
    "ranked_rare": "1.2 ms",
    "ranked_common": "56 ms",
    "ranked_chinese": "1,950 ms",
    "grep": "250 ms",
}
"""For comparison only: lossless-claw 1.0.0-beta.4 at 100,000 messages, as docs/benchmarks.md describes."""


class Sample(Struct):
    messages: int | None
    """None for what is measured once, whatever the sizes."""
    value: float
    cpu: float | None


class Measure(Struct):
    name: str
    title: str
    unit: Unit
    samples: list[Sample]
    target: float | None
    met: bool | None
    """By the last sample, which is of the largest session."""
    met_scaled: bool | None
    """The same, with a target of time multiplied by the report's `scale`."""


class SpeedCheck(Struct):
    messages: int | None
    name: str
    passed: bool


class SpeedReport(Struct):
    machine: str
    scale: float
    """This machine's CPU time for `json.loads`, over that of the machine for which the targets were set."""
    messages: list[int]
    measures: list[Measure]
    checks: list[SpeedCheck]


def report_of(found: Mapping[int | None, Sequence[Found]], machine: str) -> SpeedReport:
    figures = {
        size: {k: v for part in parts for k, v in part.figures.items()} for size, parts in found.items()
    }
    sizes = [size for size in found if size]
    for size in sizes[1:]:
        growth = figures[size]["assemble"].value / figures[sizes[0]]["assemble"].value
        figures[size]["assemble_growth"] = Figure(growth)
    for size in sizes if None in found else ():
        ratio = figures[size]["import_again"].value / figures[None]["help"].value
        figures[size]["import_again_ratio"] = Figure(ratio)
    largest = figures[sizes[-1]]
    # Windows counts CPU time too coarsely for a small file.
    scale = (largest["json_loads"].cpu or largest["json_loads"].value) / largest["source"].value
    scale *= _UNIT_MEGABYTES / _UNIT
    measures = []
    for name, (title, unit, target) in _MEASURES.items():
        samples = [Sample(size, of[name].value, of[name].cpu) for size, of in figures.items() if name in of]
        if samples:
            factors = (1, scale if unit == "ms" else 1)
            met, scaled = (samples[-1].value <= target * factor if target else None for factor in factors)
            measures.append(Measure(name, title, unit, samples, target, met, scaled))
    checks = [
        SpeedCheck(size, *check) for size in found for part in found[size] for check in part.checks.items()
    ]
    return SpeedReport(machine, scale, sizes, measures, checks)


def markdown(report: SpeedReport) -> Iterator[str]:
    """It reads in a terminal, and goes into the manual as it is."""
    heads = [
        "Wall time (CPU time)",
        *(f"{size:,} messages" for size in report.messages),
        "Target",
        "Scaled",
        "Units",
    ]
    rows = [[*heads, "lossless-claw"]]
    rows += [[*_row(measure, report), _PEER.get(measure.name, "")] for measure in report.measures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for title, *cells in rows:
        yield f"| {' | '.join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
    passed = f"{sum(check.passed for check in report.checks)} of {len(report.checks)}"
    yield f"\n{report.machine}. The scale is {report.scale:.2f}. {passed} checks passed."
    yield "lossless-claw's figures are of 1.0.0-beta.4, and are not measured by this command."


def _row(measure: Measure, report: SpeedReport) -> list[str]:
    cells = dict.fromkeys(report.messages, "")
    for sample in measure.samples:
        cells[sample.messages or report.messages[-1]] = _amount(sample.value, measure.unit, sample.cpu)
    verdicts = ["", ""]
    if measure.target:
        scaled = measure.target * (report.scale if measure.unit == "ms" else 1)
        pairs = (measure.target, measure.met), (scaled, measure.met_scaled)
        verdicts = [f"{_amount(target, measure.unit)}, {'met' if met else 'missed'}" for target, met in pairs]
    return [measure.title, *cells.values(), *verdicts, _units(measure, report)]


def _units(measure: Measure, report: SpeedReport) -> str:
    """Its time over that of `json.loads` in the same run, which holds better from one machine to another."""
    unit = next(one for one in report.measures if one.name == "json_loads").samples[-1].value
    ratio = measure.samples[-1].value / unit
    return "" if measure.unit != "ms" else f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}"


def _amount(value: float, unit: Unit, cpu: float | None = None) -> str:
    divisor, suffix = (
        (1000, " s") if unit == "ms" and value >= 1000 else (1, unit if unit == "x" else f" {unit}")
    )

    def number(amount: float) -> str:
        amount /= divisor
        return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"

    return f"{number(value)}{suffix}" + ("" if cpu is None else f" ({number(cpu)})")
