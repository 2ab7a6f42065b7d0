"""The transcripts that are kept in SQLite."""
