"""Measuring what compression saves and what it hides."""
