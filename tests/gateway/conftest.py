from tests.gateway.chatting import sdk
from tests.gateway.hosting import gateway, http

__all__ = ["gateway", "http", "sdk"]
