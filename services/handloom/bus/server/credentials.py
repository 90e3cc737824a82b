"""A NATS credentials file. It is read at each connection, so it can be replaced while in use.

nats-py's own reader never returns from a file that has no JWT, and misreads CRLF.
"""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

from handloom.errors import UsageError

_BLOCKS = re.compile(rb"BEGIN NATS USER JWT-+\s+(\S+).*BEGIN USER NKEY SEED-+\s+(SU\w{56})", re.S)


def callbacks(path: Path) -> dict[str, Any]:
    """Options for nats-py's `connect`."""
    import nkeys  # type: ignore[import-untyped]

    def read() -> re.Match[bytes]:
        if found := _BLOCKS.search(path.read_bytes()):
            return found
        raise UsageError(f"{path} holds no user JWT and seed. Give NATS_CREDS a .creds file.")

    def sign(nonce: str) -> bytes:
        return b64encode(nkeys.from_seed(bytearray(read()[2])).sign(nonce.encode()))

    try:
        read()
    except OSError as error:
        raise UsageError(f"Cannot read NATS_CREDS ({path}): {error.strerror}.") from None
    return {"user_jwt_cb": lambda: read()[1], "signature_cb": sign}
