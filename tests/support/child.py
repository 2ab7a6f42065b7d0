"""The processes that get killed, starved and raced. They work on $EVOLVE_HOME."""

import os
import signal
import sys
import time
from contextlib import contextmanager
from itertools import count

import evolve
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.settings import Settings
from evolve.store.layout import find_home

HOME = find_home()


@contextmanager
def session_named(name):
    with evolve.open(evolution={"enabled": False}) as memory, memory.session(name) as session:
        yield session


def say(session, text, padding=0, **options):
    """It is printed once it has been acknowledged."""
    session.append({"role": "user", "content": text + " " * padding}, **options)
    session.flush()
    os.write(1, f"{text}\n".encode())


def write(name, prefix, upkeep=""):
    """Until it is killed. Some lines take several writes, and some events go to blobs."""
    with session_named(name) as session:
        for n in count():
            say(session, f"{prefix}-{n}", (0, 100_000, 0, 300_000)[n % 4])
            if upkeep:
                from evolve.projections.build.projector import Projector

                Projector(Log(HOME), Settings()).catch_up(rebuild=n % 3 == 2)


def race(name, prefix):
    """Until the test has had enough. Every racer says the second message, under the same id."""
    with session_named(name) as session:
        for n in range(30):
            say(session, f"{prefix}-{n}", 300_000 if n == 7 else 0)
            say(session, f"all-{n}", id=f"all-{n}")
            if n > 10 and (HOME / "enough").exists():
                return
            time.sleep(0.01 + n / 100)


def keep_sealing():
    while True:
        seal(Log(HOME))
        time.sleep(0.3)


def die_at(step, job):
    """Killed just before its so manyth change to the log's files."""
    steps = count()

    def watch(event, arguments):
        changes = event in ("os.rename", "os.remove") and os.path.lexists(arguments[0])
        if changes and str(arguments[0]).startswith(str(HOME / "log")) and next(steps) == int(step):
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    from evolve.upkeep.repair import repair

    sys.addaudithook(watch)
    {"seal": lambda: seal(Log(HOME)), "repair": lambda: repair(HOME)}[job]()


def limit_files(size):
    """The kernel cuts short a write past this size and fails the next, as it does on a full disk."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def fill(name, size):
    """Write until there is no room, and go on in the same session when there is again."""
    with session_named(name) as session:
        limit_files(size)
        try:
            for n in count():
                say(session, f"before-{n}", 1000)
        except OSError as error:
            print(error, file=sys.stderr)
        try:
            say(session, os.urandom(200_000).hex())
        except OSError as error:
            print(error, file=sys.stderr)
        limit_files(2**40)
        say(session, "after")


def starved(size, *command):
    from evolve.cli.main import main

    sys.dont_write_bytecode = True
    limit_files(size)
    main(command)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
