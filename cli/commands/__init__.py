"""The commands. `cli/main.py` says which module has which."""
