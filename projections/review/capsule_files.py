"""Reads the capsule files in a folder or a git repository, and follows no link in either."""

import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from evolve.errors import EvolveError, InvalidInput, NotFound
from evolve.learning.lessons.capsules import MAX_BYTES, SUFFIX

MOST = 500
_SECONDS = 120

_REMOTE = re.compile(r"(?:https|ssh|file)://(?!-)[^\x00-\x1f]+|\w[\w.-]*@\w[\w.-]*:(?!-)\S+")
_LOGIN = re.compile(r"(?<=https://)[^/]*@")
_GIT_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "protocol.allow=never",
    *(f"protocol.{name}.allow=always" for name in ("https", "ssh", "file")),
)
_OF_A_REPOSITORY = re.compile(r"GIT_(?:\w*DIR|\w*DIRECTOR\w+|WORK_TREE|INDEX_FILE|NAMESPACE|ALLOW_PROTOCOL)")
"""Variables that git sets for a hook, and that would point it at the caller's repository."""

CapsuleFile = tuple[str, bytes | None]
"""Its path in the source and its first bytes, enough to tell if it is too large. None: no regular file."""


def without_login(source: str) -> str:
    return _LOGIN.sub("", source)


def read(source: str) -> list[CapsuleFile]:
    folder = Path(source)
    if _REMOTE.fullmatch(source):
        return _cloned(source)
    if not source or not folder.is_dir():
        raise NotFound(f"{without_login(source)!r} is neither a folder nor a git URL (https, ssh or file)")
    if (folder / "HEAD").is_file() and (folder / "objects").is_dir():  # a bare repository
        return _cloned(folder.resolve().as_uri())
    return _bounded(_walked(folder))


def _bounded(files: Iterator[CapsuleFile]) -> list[CapsuleFile]:
    found = list(islice(files, MOST + 1))
    if len(found) > MOST:
        raise InvalidInput(f"the source holds more than {MOST} capsules, too many to review")
    return sorted(found, key=lambda file: file[0])


def _walked(root: Path) -> Iterator[CapsuleFile]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in names if name.endswith(SUFFIX)):
            name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")
            if stat.S_ISREG(path.lstat().st_mode):
                with path.open("rb") as file:
                    yield name, file.read(MAX_BYTES + 1)
            else:
                yield name, None


def _cloned(url: str) -> list[CapsuleFile]:
    """Nothing is checked out, so no hook, filter or link of the repository's takes effect."""
    with tempfile.TemporaryDirectory(prefix="evolve-") as scratch:
        _git(scratch, "clone", "--quiet", "--bare", "--depth=1", "--template=", "--", url, ".")
        return _bounded(_committed(scratch))


def _committed(clone: str) -> Iterator[CapsuleFile]:
    if not _git(clone, "--git-dir=.", "for-each-ref", "--count=1"):  # it has no commit yet
        return
    for entry in _git(clone, "--git-dir=.", "ls-tree", "-r", "-l", "-z", "HEAD").split(b"\0"):
        about, _, name = entry.decode(errors="replace").partition("\t")
        if name.endswith(SUFFIX):
            mode, _, blob, size = about.split()
            if not stat.S_ISREG(int(mode, 8)):
                yield name, None
            elif int(size) > MAX_BYTES:
                yield name, bytes(MAX_BYTES + 1)
            else:
                yield name, _git(clone, "--git-dir=.", "cat-file", "blob", blob)


def _git(folder: str, *arguments: str) -> bytes:
    command = ["git", *(part for setting in _GIT_SETTINGS for part in ("-c", setting)), *arguments]
    environment = {name: value for name, value in os.environ.items() if not _OF_A_REPOSITORY.fullmatch(name)}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise NotFound("git is not installed; name a folder instead") from None
    except subprocess.TimeoutExpired:
        raise EvolveError(f"git did not finish in {_SECONDS} s") from None
    if done.returncode:
        raise EvolveError(
            f"git failed: {without_login(done.stderr.decode(errors='replace')).strip()[:500]!r}"
        )
    return done.stdout
