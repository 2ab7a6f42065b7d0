"""Mining lessons, merging them into experiences, and picking those that a task needs."""
