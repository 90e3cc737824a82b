from handloom.core.views.run_tracker import RunTracker as Watch

__all__ = ["Watch"]
