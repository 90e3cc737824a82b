"""Which versions of nats-server Handloom runs on."""

import re

OLDEST = "2.12.2"
"""2.12 brought atomic batches and schedules. Its first two releases deadlock under our reads."""
NEEDED = "2.12 or later (but not 2.12.0 or 2.12.1, which deadlock)"


def is_supported(version: str) -> bool:
    """`version` may have other text around it, as `nats-server --version` prints."""
    return _numbers(version) >= _numbers(OLDEST)


def _numbers(version: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else ()
