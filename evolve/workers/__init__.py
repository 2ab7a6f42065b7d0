"""Spreading jobs over local processes or a cluster."""
