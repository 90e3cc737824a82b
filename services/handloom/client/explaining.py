from handloom.core.views.waits import Wait, waits

__all__ = ["Wait", "waits"]
