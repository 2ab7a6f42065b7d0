"""Connecting evolve to a host by editing the host's configuration, and checking that it took."""
