"""The service that hosts nodes: any number of replicas, each with many threads at once."""

from handloom.worker.service import hosting, serve
from handloom.worker.worker import Worker

__all__ = ["Worker", "hosting", "serve"]
