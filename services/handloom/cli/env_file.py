"""Reads `.env` in the current folder."""

from dotenv import dotenv_values, load_dotenv

from handloom.errors import UsageError


def values() -> dict[str, str | None]:
    return dotenv_values(".env", encoding="utf-8-sig")


def load() -> None:
    """Sets each of its variables that the environment lacks."""
    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except UnicodeEncodeError:
        raise UsageError(".env has text that this locale lacks. Set LC_ALL=C.UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read .env: {error.strerror}. Check its permissions.") from None
    except ValueError:
        raise UsageError("Cannot read .env. Save it as UTF-8.") from None
