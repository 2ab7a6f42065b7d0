"""Looking after a store: backing it up, checking it, repairing it, and forgetting."""
