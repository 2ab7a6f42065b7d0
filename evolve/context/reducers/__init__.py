"""Shrinking a tool result by what it is."""
