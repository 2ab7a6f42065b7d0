"""Which project a working folder belongs to."""

from pathlib import Path


def project_of(cwd: str) -> str:
    """The git repository around `cwd`, with its worktrees as one; else the folder itself."""
    folder = Path(cwd)
    if not folder.is_absolute():  # recorded on another kind of system
        return cwd
    try:
        for root in (folder, *folder.parents):
            marker = root / ".git"
            if marker.is_dir():
                return str(root)
            if marker.is_file():
                target = root / marker.read_text("utf-8", "replace").removeprefix("gitdir:").strip()
                if target.parent.name != "worktrees":  # a submodule is its own project
                    return str(root)
                shared = target.parent.parent.resolve()
                return str(shared.parent if shared.name == ".git" else shared)
    except (OSError, ValueError):
        pass  # a folder that cannot be looked into is still a fine name
    return cwd
