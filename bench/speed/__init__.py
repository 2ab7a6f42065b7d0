"""`evolve bench speed`: how quick and how small evolve is as a session grows."""
