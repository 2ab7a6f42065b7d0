"""The engine behind `evolve serve`, to which the plugins talk."""
