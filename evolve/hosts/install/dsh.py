"""DeepSeek Harness: one row in the patch file that all its profiles share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evolve.errors import InvalidInput
from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import JsonFile, Keys, dig
from evolve.hosts.install.plan import Plan
from evolve.hosts.install.plugin import ID, PACKAGE, Entry
from evolve.hosts.install.yaml_file import YamlList

VARIABLE = "DSH_HOME"
_PATCH = "cordis.patch.yml"
_MODULE = plugin.FOLDER / "dsh.js"


def install(home: Path) -> Plan:
    patches = YamlList(plugin.host_folder(VARIABLE) / _PATCH)
    if profiles := _bundling_profiles():
        raise InvalidInput(f"evolve would be loaded twice. {_removal(profiles[0])} Then try again.")
    if not (at := next(_rows(patches), None)):
        config = plugin.settings_to_write({}, home)
        patches.append({"insert": [{"id": ID, "name": str(_MODULE), "config": config}]})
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
            config[key] = value
    return Plan([patches.draft], [*plugin.notes_on(config, home), "It takes effect when DSH next starts."])


def uninstall() -> Plan:
    patches = YamlList(plugin.host_folder(VARIABLE) / _PATCH)
    while at := next(_rows(patches), None):
        patch = patches.value[int(at[0])]
        patches.remove(at if len(patch["insert"]) > 1 else at[:1])
        if patches.draft.text.strip() == "[]" and not patches.draft.path.is_symlink():
            patches.draft.text = ""
    return Plan([patches.draft], [_removal(profile) for profile in _bundling_profiles()])


def entries() -> list[Entry]:
    return []


def _rows(patches: YamlList) -> Iterator[Keys]:
    for n, patch in enumerate(patches.value):
        rows: Any = dig(patch, ("insert",))
        for m, row in enumerate(rows if isinstance(rows, list) else []):
            if dig(row, ("id",)) == ID:
                yield n, "insert", m


def _bundling_profiles() -> list[Path]:
    """Those into which `dsh plugin add` has put the plugin."""
    return [
        path.parent
        for path in sorted(plugin.host_folder(VARIABLE).glob("profiles/*/package.json"))
        if PACKAGE in (JsonFile(path).get(("dsh", "profile", "bundles"), list) or [])
    ]


def _removal(profile: Path) -> str:
    command = f"dsh plugin --profile {profile.name} remove {PACKAGE}"
    return f"DSH's own command has put it into the profile {profile.name}, and `{command}` takes it out."
