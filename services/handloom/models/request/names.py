"""Gives a name in any script a form that every API accepts, the same one every time."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from functools import lru_cache

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def portable_names(names: Iterable[str], valid: re.Pattern[str] = _NAME) -> dict[str, str]:
    """A valid name stays as it is. No two names get the same form, whatever their order."""
    names = sorted(names)
    forms = {name: name for name in names if valid.fullmatch(name)}
    taken = set(forms)
    for name in names:
        if name not in forms:
            form = portable_name(name)
            while form in taken:
                form = f"{form[:-8]}{checksum(form)}"
            forms[name] = form
            taken.add(form)
    return forms


@lru_cache(maxsize=4096)
def portable_name(name: str) -> str:
    if _NAME.fullmatch(name):
        return name
    unaccented = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    stem = re.sub(r"[^A-Za-z0-9-]+", "_", unaccented).strip("_")[:54]
    return f"{stem if stem[:1].isalpha() else f'_{stem}'}_{checksum(name)}"


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='surrogatepass')):08x}"
