"""The HTTP API and the console. It holds no state, so any number of replicas can serve."""

from handloom.gateway.server import address, listen, serving
from handloom.gateway.tokens import Tokens

__all__ = ["Tokens", "address", "listen", "serving"]
