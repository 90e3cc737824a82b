import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    """A loopback TCP relay in front of a test's own NATS server, which can lose what it carries."""

    def __init__(self, url):
        self._target = urlsplit(url)
        self._writers = set()
        self.is_cut = False
        self.cut_at_reply = None
        """Bytes from the server that are lost, along with the connection, when they next come."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        port = self._server.sockets[0].getsockname()[1]
        self.url = self._target.geturl().replace(f":{self._target.port}", f":{port}")
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        self.is_cut = True
        self._drop()

    def mend(self):
        self.is_cut = False

    def _drop(self):
        for writer in self._writers:
            writer.close()
        self._writers.clear()

    async def _connect(self, reader, writer):
        if self.is_cut:
            writer.close()
            return
        try:
            replies, requests = await asyncio.open_connection("127.0.0.1", self._target.port)
        except OSError:
            writer.close()
            return
        self._writers |= {writer, requests}
        await asyncio.gather(self._carry(reader, requests), self._carry(replies, writer, True))

    async def _carry(self, reader, writer, from_server=False):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if from_server and self.cut_at_reply and self.cut_at_reply in data:
                    self.cut_at_reply = None
                    self._drop()
                if writer.is_closing():
                    break
                writer.write(data)
                await writer.drain()
        writer.close()
