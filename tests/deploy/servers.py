from tests.support.servers import free_ports

__all__ = ["free_ports"]
