"""Runs code that a model wrote, apart from its worker."""
