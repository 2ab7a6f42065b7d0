"""Erasing sessions, and what was drawn from them. docs/security.md says what is reached."""
