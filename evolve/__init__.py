"""A local, lossless memory layer for AI agents."""
