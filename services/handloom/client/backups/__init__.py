"""A whole tenant in one file."""

import os

from handloom.client.backups.file import Summary
from handloom.client.backups.restoring import restore
from handloom.client.backups.saving import save
from handloom.client.base import Part


class Backups(Part):
    async def backup(self, path: str | os.PathLike[str]) -> Summary:
        """Writes the tenant as it was at one moment. Runs go on meanwhile."""
        return await save(self.bus, path)

    async def restore(self, path: str | os.PathLike[str]) -> Summary:
        """Fills an empty tenant from a backup. If it is cut off, repeat it."""
        return await restore(self.engine, path)
