"""DeepSeek Harness: one row in the patch file that all its profiles share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evolve.errors import InvalidInput
from evolve.formats.transcripts import dsh
from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import JsonFile, Keys, dig
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import ID, PACKAGE, Installation
from evolve.hosts.install.yaml_file import Computed, YamlList
from evolve.importing.places import host_folder

HOME = dsh.FOLDER
_PATCH = "cordis.patch.yml"
_MODULE = plugin.FOLDER / "dsh.js"


def config_path() -> Path:
    return host_folder(HOME) / _PATCH


def install(home: Path) -> InstallPlan:
    patches = YamlList(config_path())
    if elsewhere := _removals():
        raise InvalidInput(f"evolve would be loaded twice. {elsewhere[0]} Then try again.")
    if not (at := next(_rows(patches), None)):
        row = {"id": ID, "name": str(_MODULE), "config": plugin.settings_to_write({}, home)}
        patches.append({"insert": [row]})
    else:
        row = dig(patches.value, at)
        if row.get("name") != str(_MODULE):
            patches.set((*at, "name"), str(_MODULE))
        if row.get("disabled") is True:
            patches.set((*at, "disabled"), False)
        if not isinstance(config := row.get("config") or {}, dict):
            raise patches.draft.refusal("the config of evolve's row is not a mapping")
        if not config:
            patches.set((*at, "config"), {})
        for key, value in plugin.settings_to_write(config, home).items():
            patches.set((*at, "config", key), value)
    result = _row([patches])
    notes = [*plugin.notes_on(result["config"], home), *_problems(result, patches.draft.path)]
    return InstallPlan([patches.draft], [*notes, "It takes effect when DSH next starts."])


def uninstall() -> InstallPlan:
    patches = YamlList(config_path())
    while at := next(_rows(patches), None):
        patch = patches.value[int(at[0])]
        patches.remove(at if len(patch["insert"]) > 1 else at[:1])
        if patches.draft.text.strip() == "[]" and not patches.draft.path.is_symlink():
            patches.draft.text = ""
    return InstallPlan([patches.draft], _removals())


def entries() -> list[Installation]:
    shared, found = YamlList(config_path()), []
    if any(_rows(shared)):
        found.append(_entry(_row([shared]), shared.draft.path))
        found[0].problems += [f"It is loaded twice. {removal}" for removal in _removals()]
    for profile in _profiles():
        layers, module = [YamlList(profile / _PATCH), shared], profile / "node_modules" / PACKAGE / "dsh.js"
        if _bundles(profile):
            found.append(_entry(_row(layers, {"name": str(module)}), profile / _PATCH))
        elif any(_rows(layers[0])):
            found.append(_entry(_row(layers), profile / _PATCH))
    return found


def _entry(row: dict[str, Any], file: Path) -> Installation:
    config = {key: value for key, value in row["config"].items() if not _is_computed(value)}
    left = [key for key in row["config"] if key not in config]
    notes = [f"DSH computes `{key}`, so the check went without it." for key in left]
    if "command" in left:
        config["command"] = plugin.COMMAND
    return Installation(file, config, _problems(row, file), notes)


def _is_computed(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Computed) or any(map(_is_computed, inner))


def _problems(row: dict[str, Any], file: Path) -> list[str]:
    problems = []
    if row.get("disabled") is True:
        problems.append(f"A row in {file} has `disabled: true` for {ID}. Remove that line.")
    if (module := Path(str(row.get("name")))).is_absolute() and not module.is_file():
        problems.append(f"The plugin's file {module} is missing. Run `evolve install dsh`.")
    return problems


def _row(layers: list[YamlList], inserted: dict[str, Any] | None = None) -> dict[str, Any]:
    """Ours, once each later patch that names it has replaced some of its keys."""
    row = inserted or {}
    for patches in layers:
        ours = {at[0]: dig(patches.value, at) for at in _rows(patches)}
        for n, patch in enumerate(patches.value):
            if n in ours:
                row = ours[n]
            elif row and dig(patch, ("id",)) == ID:
                row = row | patch | {"name": row.get("name")}
    return row if isinstance(row.get("config"), dict) else row | {"config": {}}


def _rows(patches: YamlList) -> Iterator[Keys]:
    for n, patch in enumerate(patches.value):
        rows: Any = dig(patch, ("insert",))
        for m, row in enumerate(rows if isinstance(rows, list) else []):
            if dig(row, ("id",)) == ID:
                yield n, "insert", m


def _profiles() -> list[Path]:
    return sorted(path.parent for path in host_folder(HOME).glob("profiles/*/package.json"))


def _bundles(profile: Path) -> bool:
    """Whether `dsh plugin add` has put the plugin into it."""
    return PACKAGE in (JsonFile(profile / "package.json").get(("dsh", "profile", "bundles"), list) or [])


def _removals() -> list[str]:
    """How to take evolve out of each profile that has it by other means."""
    ways = []
    for profile in _profiles():
        if _bundles(profile):
            command = f"dsh plugin --profile {profile.name} remove {PACKAGE}"
            ways.append(f"The profile {profile.name} has its own copy, which `{command}` takes out.")
        elif any(_rows(YamlList(profile / _PATCH))):
            ways.append(f"{profile / _PATCH} inserts it too: remove that row.")
    return ways
