"""Lets a step that may be killing its workers run alone, so that no neighbour is blamed."""

import asyncio


class Solitude:
    """A readers-writer lock over steps."""

    def __init__(self) -> None:
        self.open = asyncio.Event()
        """Clear while a suspect waits or runs."""
        self.open.set()
        self._suspects = asyncio.Lock()
        self._empty = asyncio.Event()
        self._inside = 0

    async def enter(self, *, alone: bool) -> None:
        if alone:
            await self._suspects.acquire()
            self.open.clear()
            while self._inside:
                self._empty.clear()
                await self._empty.wait()
        else:
            while not self.open.is_set():
                await self.open.wait()
        self._inside += 1

    def leave(self, *, alone: bool) -> None:
        self._inside -= 1
        if not self._inside:
            self._empty.set()
        if alone:
            self.open.set()
            self._suspects.release()
