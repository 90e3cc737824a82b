"""Applies the core to the log: reads and folds threads, and commits what is owed."""
