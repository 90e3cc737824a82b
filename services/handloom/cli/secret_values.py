"""Reads secrets from the environment, since other programs can see a command's arguments."""

import os
from collections.abc import Sequence

from handloom.errors import UsageError


def secrets_of(pairs: Sequence[str]) -> dict[str, str]:
    """Each pair is `NAME=VARIABLE`."""
    values = {}
    for name, _, variable in (pair.partition("=") for pair in pairs):
        if not variable or not (value := os.environ.get(variable, "").strip()):
            # What was typed may be the secret itself, so it is not repeated.
            raise UsageError(
                "Give a secret as NAME=VARIABLE, where VARIABLE is the name of an environment "
                "variable that holds its value, as in oauth=ALICE_TOKEN."
            )
        values[name] = value
    return values
