"""Replaying recordings with compression off and on. No model is called."""
