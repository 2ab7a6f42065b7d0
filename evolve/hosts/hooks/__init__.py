"""Claude Code and Codex, which start a new process for each of their hooks."""
