"""The tools with which an agent gets back what left its context."""
