"""Puts a prompt into the form that an API accepts."""
