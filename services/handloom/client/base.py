"""Moved."""

from handloom.client.threads import checked_id, erased, no_thread

__all__ = ["checked_id", "erased", "no_thread"]
