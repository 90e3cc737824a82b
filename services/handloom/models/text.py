"""Text that can be encoded. JSON and Python both allow lone surrogates; UTF-8 does not."""

import json
from typing import Any, TypeVar

T = TypeVar("T")


def clean(text: str) -> str:
    """`text` itself if it is sound; else with surrogate pairs joined and lone ones replaced."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def clean_json(value: T) -> T:
    text = to_text(value)
    cleaned = clean(text)
    return value if cleaned is text else json.loads(cleaned)


def to_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def blank(text: str) -> bool:
    return not text or text.isspace()
