"""The page that `evolve ui` serves. Its routes are internal."""
