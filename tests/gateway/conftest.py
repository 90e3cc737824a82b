from tests.gateway.hosting import gateway, http

__all__ = ["gateway", "http"]
