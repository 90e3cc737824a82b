"""The agents that say who acts next. Their answers are routing events, not conversation."""

import re
from collections.abc import Sequence
from typing import Any

from handloom.core.patterns.selector import candidates
from handloom.models import OutputSchema
from handloom.teams import answers
from handloom.teams.agent import Agent
from handloom.teams.hooks import Veto
from handloom.teams.step import Step
from handloom_contracts.facts import Choice, Outcome, Routed
from handloom_contracts.messages import Message
from handloom_contracts.topology import Selection

FINISH = "FINISH"

_KEYS = ("next", "worker", "speaker", "agent", "member", "name", "choice", "route")
_FINISHED = ("finish", "finished", "done", "end")


def roster(step: Step, names: Sequence[str]) -> str:
    assert step.team
    members = [step.team.spec.children[name] for name in names]
    return "\n".join(f"- {member.name}: {member.description}".rstrip(": ") for member in members)


class Chooser(Agent):
    """A supervisor's, which may brief its choice or finish, or a selector's, which may not."""

    streams = False

    def role(self, step: Step) -> str:
        options = self._options(step)
        members = roster(step, [name for name in options if name != FINISH])
        if FINISH not in options:
            return (
                f"You pick who speaks next in a conversation, from:\n{members}\n"
                "Do not speak yourself. Answer with JSON alone: "
                '{"next": "<name>", "reason": "<why>"}'
            )
        return (
            f"You supervise these workers:\n{members}\n"
            f"Do none of the work yourself. Name the worker who should act next, or {FINISH} once "
            "the last worker's answer completes the user's task. Answer with JSON alone: "
            '{"next": "<name>", "brief": "<what it should do>", "reason": "<why>"}'
        )

    def output_schema(self, step: Step) -> OutputSchema:
        options = self._options(step)
        fields: dict[str, Any] = {"next": {"type": "string", "enum": options}}
        for name in ("brief", "reason") if FINISH in options else ("reason",):
            fields[name] = {"type": "string"}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return OutputSchema("choice", schema | {"additionalProperties": False})

    def conclude(self, step: Step, reply: Message) -> Outcome:
        options = self._options(step)
        said = read_choice(reply.text, options)
        if said["next"] == FINISH:
            return Routed(reason=said["reason"])
        brief = Message(role="user", text=said["brief"]) if said["brief"].strip() else None
        return Routed(choices=(Choice(target=said["next"]),), reason=said["reason"], message=brief)

    def _options(self, step: Step) -> list[str]:
        team = step.team
        assert team
        pattern = team.spec.pattern
        if isinstance(pattern, Selection):
            return candidates(pattern, team)
        return [*team.spec.names, FINISH]


def read_choice(text: str, options: Sequence[str]) -> dict[str, str]:
    """Its `next`, `brief` and `reason`. Raises `Veto` unless exactly one option is meant."""
    objects = (value for value in answers.values_in(text) if isinstance(value, dict))
    fields = {str(key).lower(): value for key, value in next(objects, {}).items()}
    named = next((fields[key] for key in _KEYS if key in fields), answers.without_thinking(text))
    if not (choice := _option(str(named), options)):
        raise Veto(
            f'That does not name one choice. Answer with JSON alone, where "next" is exactly one '
            f"of: {', '.join(options)}."
        )
    brief, reason = (str(fields.get(key) or "") for key in ("brief", "reason"))
    return {"next": choice, "brief": brief, "reason": reason[:2000]}


def _option(text: str, options: Sequence[str]) -> str | None:
    if text.strip() in options:
        return text.strip()
    by_word = {_word(option): option for option in options}
    if FINISH in options:
        by_word = dict.fromkeys(_FINISHED, FINISH) | by_word
    # A bare name, or a line such as "**Next:** Writer."
    labelled = re.search(rf"^\W*(?:{'|'.join(_KEYS)})[\w ]*\W*[:=](.*)$", text, re.I | re.M)
    if exact := by_word.get(_word(labelled[1] if labelled else text)):
        return exact
    # In prose, one name counts if no other is there and nothing denies it.
    found = {
        option
        for option in options
        if re.search(rf"(?<![\w-]){option}(?![\w-])", text, 0 if option == FINISH else re.I)
    }
    denied = re.search(r"\b(not|no|never|cannot)\b|n't\b", text, re.I)
    return found.pop() if len(found) == 1 and not denied else None


def _word(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text).strip().lower()
