"""Start, follow, answer and inspect runs, from async or blocking code."""

from handloom.client.blocking import BlockingClient
from handloom.client.client import Client
from handloom.client.connecting import connect

__all__ = ["BlockingClient", "Client", "connect"]
