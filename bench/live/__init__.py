"""The mirrored A/B with a real model."""
