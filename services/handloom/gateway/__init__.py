"""The HTTP API and the console. It holds no state, so any number of replicas can serve."""

from handloom.gateway.identity.tokens import Tokens
from handloom.gateway.server import address, listen, serving

__all__ = ["Tokens", "address", "listen", "serving"]
