"""Tells a model's answer from the reasoning before it and any written calls after it.

Text is passed on as it arrives, and is held back only while it could still be either of those.
"""

import re
from typing import NamedTuple

from handloom.models.prompt import Prompt
from handloom.models.providers import COMPATIBLE, has_open_weights
from handloom.models.response import reasoning, written_calls
from handloom.models.response.reasoning import CLOSING_TAG, Undecided
from handloom.models.response.written_calls import MARKER, MARKERS, Tools, WrittenCall
from handloom.models.settings import ModelSettings

_REASONS = re.compile(r"(?<![a-z0-9])r1|qwq|think", re.IGNORECASE)
_ANSWERS_AT_ONCE = re.compile(
    r"^(?!.*nemotron).*(llama|mi[sx]tral|gemma|smol|instruct|coder|qwen2|gpt|claude|gemini|grok)",
    re.IGNORECASE,
)
_MARKER_STARTS = frozenset(marker[:n] for marker in MARKERS for n in range(1, len(marker)))
_LONGEST_MARKER = max(map(len, MARKERS))

# For each model that has replied in this process, whether it ever left out the opening tag.
_omits_opening_tag: dict[str, bool] = {}


class Answer(NamedTuple):
    start: int
    end: int
    calls: list[WrittenCall]
    unshown: str
    """The end of the answer, which `feed` had held back."""


class AnswerFilter:
    def __init__(self, model: ModelSettings, origin: str, prompt: Prompt, tools: Tools) -> None:
        self._origin, self._prompt = origin, prompt
        self._open_weights = has_open_weights(model.name, model.served_by)
        self._tools = tools if self._open_weights else {}
        self._known_to_reason = bool(_omits_opening_tag.get(origin) or _REASONS.search(model.name))
        # Reasoning with no opening tag looks like an answer until it ends. So the first reply of
        # an unfamiliar self-hosted model is held back, and shows what to expect of the next.
        unfamiliar = origin not in _omits_opening_tag and not _ANSWERS_AT_ONCE.search(model.name)
        self.may_omit_opening_tag = model.served_by is COMPATIBLE and (
            self._known_to_reason or unfamiliar
        )
        self._held: list[str] = []
        self._awaited = self._recent = self._pending = ""
        self._stopped = False
        self._shown = 0
        self.start: int | None = None
        """Where the answer starts in the text, once that is known."""

    def feed(self, text: str) -> str:
        """Takes the next piece of text, and returns what can be shown now."""
        if self.start is None:
            self._held.append(text)
            self._recent = self._recent[-len(self._awaited) - 1 :] + text
            if self._awaited not in self._recent:
                return ""
            text = "".join(self._held)
            start = self._find_start(text, whole=False)
            if isinstance(start, Undecided):
                self._awaited = start.awaited
                return ""
            self.start, text = start, text[start:]
        if self._tools:
            text = self._before_calls(text)
        self._shown += len(text)
        return text

    def finish(self, text: str) -> Answer:
        """`text` is all that was fed."""
        found = self._find_start(text, whole=True)
        start = 0 if isinstance(found, Undecided) else found
        if self._open_weights and text.strip():
            omitted = start > 0 and not reasoning.answer_start(text, self._mentions, whole=True)
            _omits_opening_tag[self._origin] = omitted or _omits_opening_tag.get(
                self._origin, False
            )
        length, calls = len(text) - start, list[WrittenCall]()
        if self._tools:
            output = self._prompt.output.schema if self._prompt.output else None
            length, calls = written_calls.find(text[start:], self._tools, output, self._mentions)
        shown_to = max((self.start or 0) + self._shown, start)
        return Answer(start, start + length, calls, text[shown_to : start + length])

    def _find_start(self, text: str, *, whole: bool) -> int | Undecided:
        start = reasoning.answer_start(text, self._mentions, whole=whole)
        if start != 0 or not (self.may_omit_opening_tag or (whole and self._open_weights)):
            return start
        if whole and CLOSING_TAG not in text:
            return 0
        if self._mentions(CLOSING_TAG) and not self._known_to_reason:
            return 0
        return reasoning.unopened_end(text, whole=whole)

    def _before_calls(self, text: str) -> str:
        if self._stopped:
            return ""
        text = self._pending + text
        bare = False if self._shown else written_calls.may_be_bare_call(text, self._tools)
        if bare is not False or (not self._shown and text.lstrip().startswith("```xml")):
            self._stopped, end = bare is not None, 0
        elif marker := MARKER.search(text):
            self._stopped, end = True, marker.start()
        else:
            tail = range(max(len(text) - _LONGEST_MARKER, 0), len(text))
            end = next((at for at in tail if text[at:] in _MARKER_STARTS), len(text))
        self._pending = text[end:]
        return text[:end]

    def _mentions(self, tag: str) -> bool:
        return any(tag in m.text for m in self._prompt.messages if m.role != "assistant")
