"""The client. Each of its parts is a file of its own."""

from handloom.client.controls import Controls
from handloom.client.inspection import Inspection
from handloom.client.runs import Runs


class Client(Runs, Controls, Inspection):
    """Get one from `async with handloom.connect() as client`."""
