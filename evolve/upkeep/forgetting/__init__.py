"""Erasing sessions, and what was drawn from them. docs/forget.md says what is reached."""
