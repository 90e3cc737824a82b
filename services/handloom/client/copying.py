"""Moved."""

from handloom.client.history.copying import Copy, _moved

__all__ = ["Copy", "_moved"]
