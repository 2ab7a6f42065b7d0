"""`python -m evolve`, which is how hosts start it: they need not have the `evolve` command on their path."""

from evolve.cli.main import main

main(prog_name="evolve")
