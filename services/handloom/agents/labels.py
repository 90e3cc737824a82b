"""The labels that tell a model who said what. No text may bring a label of its own."""

import re
from collections.abc import Callable

BRIEF = "Your task now:"
SUMMARY = "Summary of the conversation so far:"

_HEADINGS = re.compile(f"({BRIEF[:-1]}|{SUMMARY[:-1]}):", re.IGNORECASE)
_LABEL = re.compile(
    r"\[\s*(?P<name>[^\s\[\],]{1,120})"
    r"(?P<rest>\s*\](?=\s*:)|, cut short| called | did not finish | handed the conversation)",
    re.IGNORECASE,
)


def escaped(text: str, is_speaker: Callable[[str], bool]) -> str:
    """The text, with a backslash in whatever could pass for a label. The rest is unchanged."""

    def defused(label: re.Match[str]) -> str:
        if not is_speaker(label["name"].casefold()):
            return label[0]
        closes = label["rest"].endswith("]")
        return f"\\{label[0][:-1]}\\]" if closes else f"\\[{label['name']}\\{label['rest']}"

    if "[" in text:
        text = _LABEL.sub(defused, text)
    return _HEADINGS.sub(r"\1\\:", text) if ":" in text else text
