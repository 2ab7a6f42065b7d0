"""Stores for the local page's tests, and the page served by its real command."""

import json
import subprocess
import sys
from contextlib import contextmanager

import evolve
from tests.support.chats import assistant, call, result, shell, step, system, user
from tests.support.living import INSTALL, PNPM, loop, play

SESSION = "host:a/../b c&d=商店?#%41"
MARKUP = "\"'></pre></title></text><img src=x onerror=window.ran=1><script>window.ran=1</script>{{ 7*7 }}"
LOG = "\n".join(f"INFO worker {n} finished a batch" for n in range(900)) + "\nERROR 连接超时 at the very end"


def worked(name=SESSION, turns=40):
    """One live session with an error, a loop, a reset, a correction, a reduction and compactions."""
    with evolve.open() as memory, memory.session(name, project="shop", budget=2500) as session:
        play(session, system("Be brief."), user(INSTALL), loop(3), assistant("It fails."), user(PNPM))
        play(session, shell("pnpm install", "ok"), shell("cat build.log", LOG))
        for n in range(turns):
            notes = " ".join(f"finding{n}x{k}" for k in range(80))
            play(session, user(f"请检查 part {n}"), step("read", notes, path=f"p{n}.py"), assistant("Read."))
        play(session, shell("pytest", "FAILED test_last", 1), assistant("One test fails."))
        return session.context()


def marked_up(name=MARKUP):
    """A live session with markup in every field that a transcript can fill."""
    failing = [shell(f"make {MARKUP}", f"Error: {MARKUP}", 1) for _ in range(3)]
    with evolve.open() as memory, memory.session(name, project=MARKUP, budget=2500) as session:
        play(session, system(MARKUP), user(f"{MARKUP} install"), failing)
        session.append(assistant(MARKUP) | {"reasoning_content": MARKUP}, usage={"prompt_tokens": 9})
        session.correct(f"No, never run {MARKUP} here")
        play(session, call(MARKUP, MARKUP, **{MARKUP: MARKUP, "path": MARKUP}), result(MARKUP, MARKUP + LOG))
        for n in range(4):
            play(session, user(f"{n} {MARKUP}"), assistant(f"{MARKUP} " + f"{n}unbroken" * 300))
        session.context()


@contextmanager
def served(*options):
    """Yields the address that `evolve ui` prints."""
    command = [sys.executable, "-m", "evolve", "ui", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
        finally:
            process.terminate()
