"""Stuck signals, corrections and experiences: deterministic folds that spend no model tokens."""
