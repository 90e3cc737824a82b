"""Who runs this process, for the events that record a person and were given no name."""

import getpass


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
