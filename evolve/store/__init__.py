"""The folder that holds everything: its paths, its locks and its caches."""
