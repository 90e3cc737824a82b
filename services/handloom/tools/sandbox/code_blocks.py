"""Finds the code to run in a model's reply.

Models bend Markdown: they open a fence at the end of a sentence, indent it at will, or never
close it. A Markdown parser would take such code for prose, so the lines are read here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Language = Literal["python", "shell"]

_LANGUAGES: dict[str, Language] = {
    **dict.fromkeys(["python", "python3", "py", "py3"], "python"),
    **dict.fromkeys(["sh", "bash", "shell", "zsh"], "shell"),
}
_FENCE = re.compile(r"`{3,}|~{3,}")
_MARGIN = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?")  # of a quotation or a list item
_LABEL = re.compile(r"[\s{.]*([\w-]*)")


@dataclass(frozen=True)
class CodeBlock:
    language: Language
    code: str


def code_blocks(text: str) -> list[CodeBlock]:
    """The Python and shell blocks of `text`, in order.

    A block with another label, or with none, is usually sample output or data, and is left out.
    """
    blocks = []
    lines = iter(re.split(r"\r?\n", text.removeprefix("\ufeff")))
    for line in lines:
        if not (fence := _FENCE.search(line)):
            continue
        margin, info = line[: fence.start()], line[fence.end() :].strip()
        if not _MARGIN.fullmatch(margin):
            if not info.isalnum():
                continue  # a sentence about fences
            margin = ""
        if "`" in info:
            continue  # inline code
        code = "\n".join(_body(lines, fence[0], margin)).rstrip().removesuffix(fence[0])
        label = _LABEL.findall(info.lower())[0]
        if label in _LANGUAGES and code.strip():
            blocks.append(CodeBlock(_LANGUAGES[label], code.rstrip() + "\n"))
    return blocks


def _body(lines: Iterator[str], fence: str, margin: str) -> Iterator[str]:
    """Take the lines up to the closing fence, without the margin that the opening one had."""
    filler = " \t>" if ">" in margin else " \t"
    closing = re.compile(rf" {{0,3}}{fence[0]}{{{len(fence)},}}\s*")
    for line in lines:
        content = line[: len(margin)].lstrip(filler) + line[len(margin) :]
        if closing.fullmatch(content):
            return
        yield content
