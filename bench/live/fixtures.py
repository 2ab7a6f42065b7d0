"""The built-in scenarios. Each writes its files from a seed, and knows the right answers."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import msgspec

from evolve.bench.live.scenarios import Scenario, load
from evolve.errors import NotFound
from evolve.formats.openai import Chat

_PARTS = "pump valve filter sensor relay bearing gasket nozzle manifold coupling rotor damper".split()  # noqa: SIM905
_PLACES = "intake outlet primary standby upper lower coolant return".split()  # noqa: SIM905
_VERBS = "inspect clean tighten align drain flush calibrate replace lubricate test".split()  # noqa: SIM905
_WHEN = (
    "before each shift",
    "after a long stop",
    "when the indicator turns amber",
    "once the housing has cooled",
    "during the weekly round",
    "if the reading drifts",
)
_THEN = (
    "record the result in the log book",
    "wait until the pressure settles",
    "check the seal for wear",
    "confirm that the guard is closed",
    "tell the shift lead",
)


def _sentence(random: Random) -> str:
    verb, place, part, when, then = map(random.choice, (_VERBS, _PLACES, _PARTS, _WHEN, _THEN))
    return (
        f"{verb.capitalize()} the {place} {part} {when}, allow {random.randint(2, 90)} minutes, and {then}."
    )


def _code(random: Random) -> str:
    return "".join(random.choices("BCDFGHKLMNPRSTVXZ", k=2)) + f"-{random.randint(1000, 9999)}"


def _write(path: Path, lines: list[str]) -> None:
    path.write_bytes(("\n".join(lines) + "\n").encode())


def _step(index: int, tool: str, path: str, output: str) -> list[Chat]:
    function = {"name": tool, "arguments": msgspec.json.encode({"path": path}).decode()}
    call = {"id": f"earlier_{index}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": output},
    ]


def _large_read(random: Random, folder: Path) -> Scenario:
    lines = ["# Plant manual"]
    for section in range(1, 41):
        lines += ["", f"## {section}. The {random.choice(_PLACES)} {random.choice(_PARTS)}", ""]
        lines += [_sentence(random) for _ in range(38)]
    facts = {label: _code(random) for label in ("activation code", "calibration key", "shutdown token")}
    places = random.randint(5, 20), len(lines) // 2 + random.randint(-99, 99), -random.randint(2, 8)
    for place, (label, value) in zip(places, facts.items(), strict=True):
        lines.insert(place, f"The {label} is {value}.")
    _write(folder / "manual.md", lines)
    task = "Read manual.md whole. Then state its activation code, calibration key and shutdown token."
    return Scenario(name="large-read", task=task, folder=str(folder), facts={**facts})


def _function(random: Random, todo: bool) -> list[str]:
    verb, place, part = map(random.choice, (_VERBS, _PLACES, _PARTS))
    return [
        "",
        "",
        f"def {verb}_{place}_{part}_{random.randint(1, 999)}(unit, limit={random.randint(2, 90)}):",
        f'    """{_sentence(random)}"""',
        *([f"    # TODO: {random.choice(_THEN)}"] if todo else []),
        f'    reading = unit.read("{place}.{part}")',
        f"    return min(reading * {random.randint(2, 9)}, limit)",
    ]


def _multi_file(random: Random, folder: Path) -> Scenario:
    names = [f"{part}.py" for part in _PARTS]
    longest = f"{random.choice(_PLACES)}_{random.choice(_PARTS)}_controller.py"
    names[random.randrange(len(names))] = longest
    versions = [(random.randint(1, 3), minor, random.randint(0, 9)) for minor in random.sample(range(30), 12)]
    total = 0
    for name, version in zip(names, versions, strict=True):
        todos = [random.random() < 0.15 for _ in range(random.randint(10, 55))]
        total += sum(todos)
        opening = [f'"""Controls the {name[:-3]}."""', "", 'VERSION = "{}.{}.{}"'.format(*version)]
        _write(folder / name, opening + [line for todo in todos for line in _function(random, todo)])
    return Scenario(
        name="multi-file",
        task="Read every module. Then state the total of TODO comments, the highest VERSION and the "
        "longest file name.",
        folder=str(folder),
        facts={
            "TODO total": total,
            "highest version": "{}.{}.{}".format(*max(versions)),
            "longest file name": longest,
        },
        # Listed already, so that reading all twelve stays within the default limit on tool calls.
        history=[
            {"role": "user", "content": "What is in this folder?"},
            *_step(0, "list", ".", "\n".join(sorted(names))),
            {"role": "assistant", "content": "Python modules."},
        ],
    )


def _long_session(random: Random, folder: Path) -> Scenario:
    """One fact each from the user, a tool and the agent, early in a session three times the budget."""
    facts = {label: _code(random) for label in ("work order", "fault code", "spare part")}
    history: list[Chat] = []
    for index in range(40):
        name = f"round_{index + 1}.log"
        asked, said = f"Look through {name}.", f"{name} shows routine work."
        lines = [f"08:{minute:02} INFO {_sentence(random)}" for minute in range(20)]
        if index == 1:
            asked += f" Our work order is {facts['work order']}."
        elif index == 4:
            lines.insert(10, f"08:10 ERROR the relay tripped with fault code {facts['fault code']}")
            said = f"{name} shows that the relay tripped."
        elif index == 7:
            said += f" I have decided that the spare part to order is {facts['spare part']}."
        history += [
            {"role": "user", "content": asked},
            *_step(index, "read", name, "\n".join(lines)),
            {"role": "assistant", "content": said},
        ]
    _write(folder / "README.md", ["The logs have been rotated away."])
    task = "From what we have done so far, state the work order, the fault code and the spare part."
    return Scenario(
        name="long-session", task=task, folder=str(folder), facts={**facts}, budget=8000, history=history
    )


BUILT_IN: dict[str, Callable[[Random, Path], Scenario]] = {
    "large-read": _large_read,
    "multi-file": _multi_file,
    "long-session": _long_session,
}


def prepare(name: str, seed: int, folder: Path) -> Scenario:
    """A built-in scenario, written into `folder`, or else the one in the file of that name."""
    if name in BUILT_IN:
        folder.mkdir()
        return BUILT_IN[name](Random(seed), folder)
    if not Path(name).is_file():
        raise NotFound(f"there is no scenario {name!r}: name a TOML file or one of {', '.join(BUILT_IN)}")
    return load(Path(name))
