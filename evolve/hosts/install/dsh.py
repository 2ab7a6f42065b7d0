"""DeepSeek Harness: one row in the patch file that all its profiles share."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from evolve.config import flatten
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
_WHAT_IS_RECORDED = re.compile(r"(?i)^enabled$|storage_?root|session_?patterns")


class _Row(Struct):
    module: str = ""
    config: dict[str, Any] = {}
    files: dict[str, Path] = {}
    disabled_in: Path | None = None


def config_path() -> Path:
    return host_folder(HOME) / _PATCH


def install(home: Path) -> InstallPlan:
    shared, profiles = YamlList(config_path()), {folder: YamlList(folder / _PATCH) for folder in _profiles()}
    removals = _removals()
    if removals and any(_rows(shared)):
        raise InvalidInput(f"evolve is loaded twice. {removals[0]} Then try again.")
    if not (removals or any(_rows(shared))):
        row = {"id": ID, "name": str(_MODULE), "config": plugin.settings_to_write({}, home)}
        shared.append({"insert": [row]})
    _mend(shared, home, enabling=True)
    for folder, patches in profiles.items():
        if _bundles(folder):
            _complete(patches, shared, home)
        _mend(patches, home, enabling=_bundles(folder) or any(_rows(patches)))
    found = _entries(shared, profiles)
    notes = [*plugin.notes_on(found[0].config, home), *(line for entry in found for line in entry.problems)]
    notes += [
        f"{removal} After that, installing again puts evolve into all profiles." for removal in removals
    ]
    drafts = [patches.draft for patches in (*profiles.values(), shared)]
    return InstallPlan(drafts, [*notes, "It takes effect when DSH next starts."])


def _mend(patches: YamlList, home: Path, *, enabling: bool) -> None:
    """Renews the paths in our row, and in the patches that override it."""
    if at := next(_rows(patches), None):
        if dig(patches.value, (*at, "name")) != str(_MODULE):
            patches.set((*at, "name"), str(_MODULE))
        _write(patches, at, plugin.settings_to_write(_config_at(patches, at), home))
    for at in [*_rows(patches), *_overrides(patches)]:
        command = dig(patches.value, (*at, "config", "command"))
        if plugin.is_ours(command) and command != plugin.COMMAND:
            patches.set((*at, "config", "command"), plugin.COMMAND)
        if enabling and dig(patches.value, (*at, "disabled")) is True:
            patches.set((*at, "disabled"), False)


def _complete(patches: YamlList, shared: YamlList, home: Path) -> None:
    """The row that DSH's own command adds has no config, so that goes into an override."""
    if wanted := plugin.settings_to_write(_merged([patches, shared]).config, home):
        if at := max(_overrides(patches), default=None):
            _write(patches, at, wanted)
        else:
            patches.append({"id": ID, "config": wanted})


def _config_at(patches: YamlList, at: Keys) -> dict[str, Any]:
    if not isinstance(config := dig(patches.value, (*at, "config")) or {}, dict):
        raise patches.draft.refusal("the config of evolve's row is not a mapping")
    return config


def _write(patches: YamlList, at: Keys, settings: dict[str, Any]) -> None:
    if not _config_at(patches, at):
        patches.set((*at, "config"), {})
    for key, value in settings.items():
        patches.set((*at, "config", key), value)


def uninstall() -> InstallPlan:
    patches = YamlList(config_path())
    while at := next(_rows(patches), None):
        patch = patches.value[int(at[0])]
        patches.remove(at if len(patch["insert"]) > 1 else at[:1])
        if patches.draft.text.strip() == "[]" and not patches.draft.path.is_symlink():
            patches.draft.text = ""
    return InstallPlan([patches.draft], _removals())


def entries() -> list[Installation]:
    shared = YamlList(config_path())
    found = _entries(shared, {folder: YamlList(folder / _PATCH) for folder in _profiles()})
    if any(_rows(shared)):
        found[0].problems += [f"It is loaded twice. {removal}" for removal in _removals()]
    return found


def _entries(shared: YamlList, profiles: dict[Path, YamlList]) -> list[Installation]:
    """The one for all profiles, and one for each profile that has a row or an override of its own."""
    everywhere = [_entry(_merged([shared]), shared.draft.path)] if any(_rows(shared)) else []
    found, apart = list(everywhere), False
    for folder, patches in profiles.items():
        row = _merged([patches, shared])
        if _bundles(folder):
            row.module = str(folder / "node_modules" / PACKAGE / "dsh.js")
        elif not any(_rows(patches)):
            if not (everywhere and any(_overrides(patches))):
                continue
            own = _merged([patches])
            apart |= bool(own.disabled_in) or any(map(_WHAT_IS_RECORDED.search, own.files))
            if row.disabled_in == patches.draft.path:
                everywhere[0].notes.append(f"The profile {folder.name} has it disabled.")
                continue
        found.append(_entry(row, patches.draft.path, folder.name))
    for entry in found:
        entry.partial = apart
    return found


def _entry(row: _Row, file: Path, profile: str | None = None) -> Installation:
    config = {key: value for key, value in row.config.items() if not _is_computed(value)}
    left = [key for key in row.config if key not in config]
    notes = [f"DSH computes `{key}`, so the check went without it." for key in left]
    if "command" in left:
        config["command"] = plugin.COMMAND
    problems = [f"A row in {row.disabled_in} has `disabled: true` for {ID}."] if row.disabled_in else []
    if (module := Path(row.module)).is_absolute() and not module.is_file():
        problems.append(f"The plugin's file {module} is missing.")
    is_copy = module.parent.name == PACKAGE and not row.disabled_in
    way = f"Run `dsh plugin --profile {profile} remove {PACKAGE}`, and then" if is_copy else "Run"
    problems = [f"{problem} {way} `evolve install dsh`." for problem in problems]
    return Installation(file, config, problems, notes, profile=profile, files=row.files)


def _is_computed(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Computed) or any(map(_is_computed, inner))


def _merged(layers: list[YamlList]) -> _Row:
    """Our row under its overrides, key by key. `dsh-config.js` does the same inside DSH."""
    row = _Row()
    for finder in (_rows, _overrides):
        for patches in layers:
            for at in finder(patches):
                patch, file = dig(patches.value, at), patches.draft.path
                if finder is _rows:
                    row.module = str(patch.get("name"))
                if "disabled" in patch:
                    row.disabled_in = file if patch["disabled"] is True else None
                if isinstance(patch.get("config"), dict):
                    row.config = _overlaid(row.config, patch["config"])
                    row.files |= dict.fromkeys(flatten(patch["config"]), file)
    return row


def _overlaid(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _overlaid(under.get(key), value) for key, value in over.items()}


def _overrides(patches: YamlList) -> Iterator[Keys]:
    for n, patch in enumerate(patches.value):
        if dig(patch, ("id",)) == ID and "insert" not in patch:
            yield (n,)


def _rows(patches: YamlList) -> Iterator[Keys]:
    for n, patch in enumerate(patches.value):
        rows: Any = dig(patch, ("insert",))
        for m, row in enumerate(rows if isinstance(rows, list) else []):
            if dig(row, ("id",)) == ID:
                yield n, "insert", m


def _profiles() -> list[Path]:
    return sorted(path for path in host_folder(HOME).glob("profiles/*/") if path.name != "node_modules")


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
