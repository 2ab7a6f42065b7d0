"""`python -m evolve`, which is how hosts start it: they need not have the `evolve` command on their path."""

import gc
import os
import sys

if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
    # The agent waits for this after every call, so it does without click, and frees no memory.
    gc.disable()
    from evolve.hosts.hooks.process import run

    run(sys.argv[2:])
    os._exit(0)
else:
    from evolve.cli.main import main

    main(prog_name="evolve")
