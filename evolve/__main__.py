"""`python -m evolve`, which is how hosts start it: they need not have the `evolve` command on their path."""

import gc
import sys

if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
    # The agent waits for this after every call, so it does without click and without collecting garbage.
    gc.disable()
    from evolve.hosts.claude.process import run

    run(sys.argv[2:])
    gc.freeze()  # or the interpreter would collect on its way out
else:
    from evolve.cli.main import main

    main(prog_name="evolve")
