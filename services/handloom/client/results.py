from handloom.core.views.requests import Request
from handloom.core.views.results import Result, result_of, spoken

__all__ = ["Request", "Result", "result_of", "spoken"]
