"""What the user can ask and decide about what was learned. The command line is a thin layer over it."""
