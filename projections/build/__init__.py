"""Folding the log into the tables, and keeping them caught up."""
