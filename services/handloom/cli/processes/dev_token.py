"""The token that `dev` makes for its console."""

import secrets
from pathlib import Path

from handloom.errors import UsageError


def kept_token(data: Path) -> str:
    """The same at each start, so that an open console carries on through a restart."""
    path = data / "dev-token"
    try:
        data.mkdir(parents=True, exist_ok=True)
        if not any(data.iterdir()):
            data.chmod(0o700)
            (data / ".gitignore").write_text("*\n")
        path.touch(mode=0o600)
        if not (token := path.read_text().strip()):
            path.write_text(token := secrets.token_hex(24))
    except OSError as error:
        raise UsageError(
            f"Cannot write {path} ({error.strerror}). Set HANDLOOM_DATA or HANDLOOM_TOKEN."
        ) from None
    return token
