"""The agents that say who acts next. Their answers are routing events, not conversation."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from handloom.core.step import Step
from handloom.models import OutputSchema
from handloom.teams import answers
from handloom.teams.agent import Agent
from handloom.teams.hooks import Veto
from handloom.words import has_words, letters_of
from handloom_contracts.facts import Choice, Outcome, Routed
from handloom_contracts.messages import Message

FINISH = "FINISH"

_KEYS = ("next", "worker", "speaker", "agent", "member", "name", "choice", "route")
_FINISHED = ("finish", "finished", "done", "end")
_LABELLED = re.compile(
    rf"^\W{{0,9}}(?:{'|'.join(_KEYS)})[\w ]{{0,40}}\W{{0,9}}[:=](.*)$", re.I | re.M
)
_DENIAL = re.compile(
    r"\b(not|no|never|cannot|не|нет|nicht|kein\w*|pas|non|não|मत)\b|n['\u2019]t\b"
    r"|[不别別没沒未勿]|ない|ません|ไม่|อย่า|नहीं|않|아니|아닙|말고|못",
    re.I,
)
_PRAISE = re.compile(
    r"\b(finish(ed)?|done|completed?|answered|already)\b"
    r"|完成|已经|已經|完了|เสร็จ|แล้ว|पूरा|चुक|완료|끝|이미",
    re.I,
)


def roster(step: Step, names: Sequence[str]) -> str:
    members = [step.own_team.spec.children[name] for name in names]
    return "\n".join(f"- {member.name}: {member.description}".rstrip(": ") for member in members)


class Chooser(Agent):
    """Answers with one of `options`, and the text of `fields`."""

    streams = False
    fields: tuple[str, ...] = ("reason",)

    @abstractmethod
    def options(self, step: Step) -> list[str]: ...

    def without_model(self, step: Step) -> Outcome | None:
        if len(options := self.options(step)) == 1:
            return Routed(choices=(Choice(target=options[0]),), reason="Nobody else may speak.")
        return None

    def output_schema(self, step: Step) -> OutputSchema:
        fields: dict[str, Any] = {"next": {"type": "string", "enum": self.options(step)}}
        fields |= {name: {"type": "string"} for name in self.fields}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return OutputSchema("choice", schema | {"additionalProperties": False})

    def conclude(self, step: Step, reply: Message) -> Outcome:
        said = read_choice(reply.text, self.options(step))
        if said["next"] == FINISH:
            return Routed(reason=said["reason"])
        brief = Message(role="user", text=said["brief"]) if said["brief"].strip() else None
        return Routed(choices=(Choice(target=said["next"]),), reason=said["reason"], message=brief)


def read_choice(text: str, options: Sequence[str]) -> dict[str, str]:
    """Its `next`, `brief` and `reason`. Raises `Veto` unless exactly one option is meant."""
    said = dict(_choices_in(text, options)) or {_option(text.strip(), options): {}}
    choice, fields = said.popitem()
    if said or not choice:
        raise Veto(
            f'That does not name one choice. Answer with JSON alone, where "next" is exactly one '
            f"of: {', '.join(options)}."
        )
    brief, reason = (str(fields.get(key) or "") for key in ("brief", "reason"))
    return {"next": choice, "brief": brief, "reason": reason[:2000]}


def _choices_in(text: str, options: Sequence[str]) -> Iterator[tuple[str | None, dict[str, Any]]]:
    for value in answers.values_in(text):
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        fields = {str(k).lower(): v for k, v in value.items()} if isinstance(value, dict) else {}
        if key := next((key for key in _KEYS if key in fields), None):
            yield _option(str(fields[key]), options), fields


def _option(text: str, options: Sequence[str]) -> str | None:
    if text.strip() in options:
        return text.strip()
    by_word = {_word(option): option for option in options}
    if FINISH in options:
        by_word = dict.fromkeys(_FINISHED, FINISH) | by_word
    # A bare name, or a line such as "**Next:** Writer."
    labelled = _LABELLED.search(text)
    if exact := by_word.get(_word(labelled[1] if labelled else text)):
        return exact
    # In prose, one name counts if no other is there and nothing denies it.
    found = {
        option
        for option in options
        if (
            has_words(text, FINISH, "_-")
            if option == FINISH
            else has_words(text.casefold(), option.casefold(), "_-")
        )
    }
    # "The writer has finished" names a worker, and does not ask for it.
    rest = text.replace(min(found), " ") if found else text
    doubtful = _DENIAL.search(rest) or (FINISH not in found and _PRAISE.search(rest))
    return found.pop() if len(found) == 1 and not doubtful else None


def _word(text: str) -> str:
    return letters_of(text).casefold()
