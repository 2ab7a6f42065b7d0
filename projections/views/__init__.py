"""What the commands, the page and the panel show of the tables."""
