"""Reads what a model sends back, in a form that no provider owns."""
