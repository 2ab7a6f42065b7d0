"""A parser for each host's transcripts, and for the documents that hold conversations."""
