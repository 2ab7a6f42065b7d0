"""The DuckDB tables: folds of the log that can be deleted and rebuilt."""
