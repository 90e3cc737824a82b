"""Moved."""

from handloom.client.history.exports import Export, Source, read_export

__all__ = ["Export", "Source", "read_export"]
