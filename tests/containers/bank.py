"""The far side of the shop's tool, and the script of its models."""

import asyncio
import re
from collections import Counter

from handloom.testing import Call


async def script(request):
    if request.results:
        return request.results[0]
    order = re.search(r"order-\d+", request.text)[0]
    paid = map(int, re.findall(r"(?:paid|SETTLED) (\d+)", request.text))
    return Call("charge", {"order": order, "instalment": max(paid, default=0) + 1})


class Bank:
    """Counts each charge as it arrives, and holds its answer until `release`."""

    def __init__(self):
        self.charges, self.held, self.settling = Counter(), [], False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._charge, "127.0.0.1", 0, backlog=512)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.settle()
        self._server.close()

    def release(self):
        while self.held:
            self.held.pop().set()

    def settle(self):
        """Every charge from now on is its order's last."""
        self.settling = True
        self.release()

    async def _charge(self, reader, writer):
        _, order, instalment = (await reader.readuntil(b"\r\n\r\n")).decode().split()[1].split("/")
        self.charges[order, int(instalment)] += 1
        if not self.settling:
            self.held.append(released := asyncio.Event())
            await released.wait()
        body = f"{'SETTLED' if self.settling else 'paid'} {instalment}"
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()
