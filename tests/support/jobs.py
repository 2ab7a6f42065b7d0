"""Work for the tests of workers, in a module that a worker imports quickly."""

import os
import time


def process_id(_):
    yield os.getpid()


def inverse(number):
    yield 1 / number


def fatal_elsewhere(job):
    parent, number = job
    if number == 3 and os.getpid() != parent:
        os._exit(9)
    yield number


def joined(parent, fatal, pieces):
    if fatal and os.getpid() != parent:
        os._exit(9)
    return b"".join(pieces), os.getpid() == parent


def endless(folder):
    mark = folder / f"{os.getpid()}.busy"
    try:
        mark.touch()
        while True:
            time.sleep(0.01)
    finally:
        mark.unlink()
