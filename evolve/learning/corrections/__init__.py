"""Noticing that a person corrects the agent."""
