"""Typed events for a user's own FastStream app."""

from handloom.client.subscriptions.broker import Subscriptions

__all__ = ["Subscriptions"]
