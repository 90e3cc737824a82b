"""Finds where reasoning that a model wrote into its text ends, and the answer begins.

Reasoning comes first. A tag later in the answer, in quotes or in code is the answer's own text.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

CLOSING_TAG = "</think>"
_TAGS = {
    "<think>": CLOSING_TAG,
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_QUOTES = ("`", '"', "'")
# What stands between the tags in "<think> and </think>" or "<think>...</think>".
_PLACEHOLDER = re.compile(r" [^\W\d_]{1,5} | ?(\.\.\.|…|/) ?")
# How a sentence goes on after naming the tag, as in "<think> is a tag".
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[,:;.]")
# The chat template may write the opening tag itself, which leaves the reply only the closing one.
_UNOPENED_END = re.compile(r"(?:(?<![ \t`\"'(\[])|(?<=[.!?。] )|(?<=\.[\"'])|(?<=[)\]]))</think>")
_SPACE = re.compile(r"\s*")

Mentions = Callable[[str], bool]
"""Whether the conversation itself speaks of this tag."""


class Undecided(NamedTuple):
    """More text must arrive. Nothing can change before `awaited` does, if that is given."""

    awaited: str = ""


def answer_start(text: str, mentions: Mentions, *, whole: bool) -> int | Undecided:
    """The position after the tagged reasoning that opens `text`, or 0 if there is none."""
    start = 0
    while True:
        position = _skip_space(text, start)
        head = text[position : position + 40]
        opening = next((tag for tag in _TAGS if head.startswith(tag)), None)
        if not opening:
            if not whole and any(tag.startswith(head) for tag in _TAGS):
                return Undecided()
            return position if start else 0
        inside, closing = position + len(opening), _TAGS[opening]
        end = _closing_position(text, closing, inside)
        if not whole and (end is None or end + len(closing) == len(text)):
            return Undecided(closing)
        if end is None:
            named = text[inside : inside + 1] != "\n" and mentions(opening)
            quoted = named or _SENTENCE_GOES_ON.match(text, inside)
            return 0 if quoted and not start else len(text)
        if not start and _PLACEHOLDER.fullmatch(text, inside, end):
            return 0
        start = end + len(closing)


def unopened_end(text: str, *, whole: bool) -> int | Undecided:
    """The position after reasoning that has only its closing tag, or 0 if there is none."""
    if text.lstrip().startswith(("{", '["', "[{", "```")):
        return 0
    for match in _UNOPENED_END.finditer(text):
        before, position = text[: match.start()], _skip_space(text, match.end())
        if position == len(text) and not whole:
            return Undecided()
        if "<think>" in before:
            return 0
        in_code = before.count("```") % 2
        if not (in_code or text[match.end() :].startswith((*",.;:)", *_QUOTES))):
            return position
    return 0 if whole else Undecided(CLOSING_TAG)


def _closing_position(text: str, tag: str, start: int) -> int | None:
    """Reasoning may quote the very tag that ends it."""
    while (found := text.find(tag, start)) >= 0:
        start = found + len(tag)
        if not (text[found - 1] in _QUOTES and text[start : start + 1] == text[found - 1]):
            return found
    return None


def _skip_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start
