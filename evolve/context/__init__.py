"""What the model sees: reduced results, the summary DAG, and their assembly under a budget."""
