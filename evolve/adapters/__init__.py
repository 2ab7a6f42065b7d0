"""evolve in agent frameworks. Each adapter imports its framework, which is not installed with evolve."""
