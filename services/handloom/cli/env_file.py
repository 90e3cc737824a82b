"""Reads `.env` in the current folder."""

from io import StringIO
from pathlib import Path

from dotenv import dotenv_values, load_dotenv

from handloom.cli.parsing import decoded
from handloom.errors import UsageError

PATH = Path(".env")


def values() -> dict[str, str | None]:
    return dotenv_values(stream=_text())


def load() -> None:
    """Sets each of its variables that the environment lacks."""
    try:
        load_dotenv(stream=_text())
    except UnicodeEncodeError:
        raise UsageError(".env has text that this locale lacks. Set LC_ALL=C.UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read .env: {error.strerror}. Check its permissions.") from None
    except ValueError:
        raise UsageError("Cannot read .env. Save it as UTF-8.") from None


def _text() -> StringIO:
    # A virtual environment is sometimes a folder of this name.
    return StringIO(decoded(PATH.read_bytes()) if PATH.exists() and not PATH.is_dir() else "")
