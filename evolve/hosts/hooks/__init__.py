"""Claude Code, which starts a new process for each of its hooks."""
