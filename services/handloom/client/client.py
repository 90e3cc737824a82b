"""The client. Each of its parts is a file of its own."""

from handloom.client.backups import Backups
from handloom.client.controls import Controls
from handloom.client.history import History
from handloom.client.inspection import Inspection
from handloom.client.listing import Listing
from handloom.client.runs import Runs


class Client(Runs, Controls, History, Backups, Listing, Inspection):
    """Get one from `async with handloom.connect() as client`."""
