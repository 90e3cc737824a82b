"""Keeps a disposable SQLite read model of the log, and answers queries from it."""

from handloom.projector.projector import Projector
from handloom.projector.service import hosting, projecting, rebuild

__all__ = ["Projector", "hosting", "projecting", "rebuild"]
