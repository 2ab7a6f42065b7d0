"""The append-only log: hot JSONL, sealed Parquet, and blobs. docs/log-format.md is its specification."""
