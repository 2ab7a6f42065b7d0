"""Recall over the tables."""
