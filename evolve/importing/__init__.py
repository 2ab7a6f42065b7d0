"""Bringing transcripts and other stores into the log, without doubling anything."""
