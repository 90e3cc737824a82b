"""Calls are the same however a compatible server cuts, numbers and repeats their pieces."""

import itertools
import json
import random

from handloom.models import ToolSchema, complete
from tests.models.common import chunk, cut, prompt, served

NAMES = ["get", "get_order", "gogo", "refund"]
TOOLS = [ToolSchema(name, "", {}) for name in NAMES]
STYLES = {
    "index": ["own", "zero", "missing"],
    "id": ["once", "repeated", "missing", "shared"],
    "name": ["once", "repeated", "pieces", "growing"],
    "arguments": ["whole", "fragments", "growing", "resent", "after placeholder"],
}


def value(dice, depth=0):
    if depth < 3 and dice.random() < 0.4:
        return {dice.choice("aa{"): value(dice, depth + 1)}
    return dice.choice([1, None, {}, [], "}{", '{"a": 1}', "日本語", [{"a": 2}]])


def pieces_of(dice, style, number, name, arguments):
    names, texts = [name], [arguments]
    if style["name"] in ("pieces", "growing"):
        names = cut(name, dice)
        names = names if style["name"] == "pieces" else list(itertools.accumulate(names))
    if style["arguments"] != "whole":
        texts = cut(arguments, dice)
    texts = {
        "growing": list(itertools.accumulate(texts)),
        "resent": [*texts, arguments] if len(texts) > 1 else texts,
        "after placeholder": ["{}", *texts],
    }.get(style["arguments"], texts)
    again = name if style["name"] == "repeated" else None
    functions = [{"name": part} for part in names]
    if dice.random() < 0.5:
        functions[-1]["arguments"] = texts.pop(0)
    functions += [{"name": again, "arguments": text} for text in texts]
    index = {"own": {"index": number}, "zero": {"index": 0}, "missing": {}}[style["index"]]
    call_id = {"missing": "", "shared": "call"}.get(style["id"], f"call_{number}")
    return [
        {**index, "id": None if at and style["id"] == "once" else call_id, "function": function}
        for at, function in enumerate(functions)
    ]


def interleaved(dice, queues):
    """Calls open in order, and their other pieces are mixed."""
    pieces = [queue.pop(0) for queue in queues]
    while queues := [queue for queue in queues if queue]:
        pieces.append(dice.choice(queues).pop(0))
    return pieces


async def test_every_way_of_cutting_gives_the_same_calls(canned):
    dice, model = random.Random(0), served(canned, "llama")
    for choices in itertools.product(*STYLES.values()):
        style = dict(zip(STYLES, choices, strict=True))
        labelled = style["index"] == "own" or style["id"] == "repeated"
        separable = labelled or style["id"] == "once" or style["name"] in ("once", "repeated")
        calls = [
            (dice.choice(NAMES), {"n": number, "a": value(dice)})
            for number in range(dice.randint(1, 3) if separable else 1)
        ]
        queues = [
            pieces_of(dice, style, number, name, json.dumps(arguments))
            for number, (name, arguments) in enumerate(calls)
        ]
        pieces = interleaved(dice, queues) if labelled else itertools.chain(*queues)
        canned.stream(*(chunk(tool_calls=[piece]) for piece in pieces), chunk("tool_calls"))

        made = (await complete(model, prompt(tools=TOOLS))).message.calls

        expected = [(name, json.dumps(arguments)) for name, arguments in calls]
        assert [(call.name, call.arguments) for call in made] == expected, (style, queues)
        assert len({call.id for call in made}) == len(calls)
