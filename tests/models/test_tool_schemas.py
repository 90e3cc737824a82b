"""Generated tools pass every provider's rules, and keep their names and what they accept."""

import datetime
import enum
import inspect
import json
import random
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model

from handloom import Agent, tool
from handloom.models import Model, OutputSchema, ToolSchema, complete
from handloom.models.request.names import portable_name
from handloom.testing import Call, Harness
from tests.models.common import CLAUDE, on_every_api, prompt, result, user


class Colour(enum.Enum):
    RED = "red"


class Tree(BaseModel):
    children: list["Tree"] = []
    corner: tuple[int, int] | None = None


PLAIN = [int, str, float, bool, Any, list, tuple, dict, set, datetime.date, Colour, Tree]
PLAIN += [Literal["a", 1], tuple[()], Annotated[int, Field(gt=0)]]
KEYS = ["id", "type", "items", "required", "properties", "anyOf", "城市", "ids[]", "k" * 70]
LEAVES = [
    ({"type": "string", "format": "uri"}, "a"),
    ({"type": "array"}, [1, "a"]),
    ({"type": ["array", "null"]}, None),
    ({"type": "array", "items": True}, [1]),
    ({"type": "array", "items": [{"type": "integer"}], "additionalItems": False}, [1]),
    ({"type": "array", "items": [{"type": "integer"}]}, [1, "more"]),
    ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5),
    ({"type": "string", "required": True, "description": None}, "a"),
    ({"$ref": "#/definitions/list"}, []),
    ({"const": {"type": "array"}}, {"type": "array"}),
    ({}, 1),
]


def annotation(dice, depth=0):
    if depth > 2 or dice.random() < 0.4:
        return dice.choice(PLAIN)
    a, b = annotation(dice, depth + 1), annotation(dice, depth + 1)
    return dice.choice([list[a], tuple[a, b], tuple[a, ...], dict[str, a], list[a] | b | None])


def signature_tool(dice, number):
    def function(**arguments): ...

    names = dice.sample(["a", "b", "items", "città"], dice.randint(0, 4))
    function.__name__ = f"tool_{number}"
    function.__annotations__ = {name: annotation(dice) for name in names}
    function.__signature__ = inspect.Signature(
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        for name, kind in function.__annotations__.items()
    )
    return tool(function).schema


def an_object(dice, depth=0, keys=KEYS):
    """A schema as MCP servers write them, and a value that it accepts."""
    fields = {
        key: an_object(dice, depth + 1)
        if depth < 2 and dice.random() < 0.3
        else dice.choice(LEAVES)
        for key in dice.sample(keys, dice.randint(0, 3))
    }
    properties = {key: schema for key, (schema, _) in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return schema, {key: value for key, (_, value) in fields.items()}


def mcp_schema(dice):
    (first, value), (second, other) = an_object(dice, keys=KEYS[:5]), an_object(dice, keys=KEYS[5:])
    rival = {"properties": {key: {"type": "boolean"} for key in value}, "required": ["rare"]}
    schema, value = dice.choice(
        [
            (second, other),
            ({"anyOf": [rival, first]}, value),
            ({"oneOf": [{"$ref": "#/definitions/first"}, rival]}, value),
            ({"allOf": [first, {"anyOf": [second, rival | {"properties": {}}]}]}, value | other),
            (first | {"not": {"required": ["rare"]}}, value),
            ({"$ref": "#/definitions/first"}, value),
            (
                {"anyOf": [first, {"properties": {"z": {"$ref": "#/anyOf/0"}}}]},
                value | {"z": value},
            ),
            ({"type": "object", "properties": None, "required": None}, {}),
        ]
    )
    return schema | {"definitions": {"list": {"type": "array"}, "first": first}}, value


@on_every_api
async def test_generated_signatures_pass_the_providers_rules(provider, name):
    dice = random.Random(name)
    tools = [signature_tool(dice, number) for number in range(60)]

    await complete(Model(name), prompt(tools=tools))

    assert provider.requests[-1].tools == [each.name for each in tools]


@on_every_api
async def test_generated_mcp_schemas_pass_and_still_accept_their_values(provider, name):
    dice = random.Random(name)
    cases = [mcp_schema(dice) for _ in range(100)]
    tools = [ToolSchema(f"t{number}", "", schema) for number, (schema, _) in enumerate(cases)]
    declared = json.dumps(cases)

    await complete(Model(name), prompt(tools=tools))

    assert json.dumps(cases) == declared
    for sent, (_, value) in zip(provider.requests[-1].tool_schemas.values(), cases, strict=True):
        if name == CLAUDE:
            value = {portable_name(key): field for key, field in value.items()}
        assert value.keys() <= sent["properties"].keys()
        jsonschema.validate(value, sent, jsonschema.Draft202012Validator)


@on_every_api
async def test_names_in_any_script_go_out_distinct_and_come_back(provider, name):
    names = ["查看库存", "创建订单", "transfer_to_客服", "café", "x" * 70, "x" * 71]
    names.append(portable_name("查看库存"))
    tools = [ToolSchema(each, "", {}) for each in names]
    provider.script = lambda request: [Call(sent) for sent in request.tools]

    reply = (await complete(Model(name), prompt(tools=tools))).message
    await complete(Model(name), prompt(user(), reply, *map(result, reply.calls), tools=tools[::-1]))

    first, second = provider.requests
    assert [call.name for call in reply.calls] == names
    assert [call.name for call in second.messages[1].calls] == first.tools == second.tools[::-1]
    assert "The tool 查看库存." in str(first.body)


async def test_a_parameter_that_claude_refuses_is_renamed_both_ways(provider):
    tools = [ToolSchema("weather", "", {"properties": {"城市": {"type": "string"}}})]
    provider.script = lambda request: Call(
        "weather", dict.fromkeys(request.tool_schemas["weather"]["properties"], "北京")
    )

    reply = (await complete(Model(CLAUDE), prompt(tools=tools))).message
    await complete(Model(CLAUDE), prompt(user(), reply, result(reply.calls[0]), tools=tools))

    assert json.loads(reply.calls[0].arguments) == {"城市": "北京"}
    assert provider.requests[-1].messages[1].calls[0].arguments == {portable_name("城市"): "北京"}


def test_a_script_names_agents_and_tools_as_they_were_declared():
    def 库存() -> str:
        return "3"

    with Harness(Agent("客服", CLAUDE, tools=[库存]), {"客服": [Call("库存"), "三个"]}) as harness:
        assert harness.run("多少?").output == "三个"
        request = harness.provider.requests[-1]

    assert (request.agent, request.results) == ("客服", ["3"])


@pytest.mark.parametrize(
    ("field", "most"), [((int, 0), 24), ((int | None, ...), 16)], ids=["optional", "union"]
)
async def test_an_output_too_large_for_claude_to_enforce_is_asked_for(provider, field, most):
    for count in most, most + 1:
        form = create_model("Form", **{f"f{number}": field for number in range(count)})
        await complete(Model(CLAUDE), prompt(output=OutputSchema("Form", form.model_json_schema())))

    fitting, too_large = provider.requests
    assert fitting.output_schema
    assert not too_large.output_schema
    assert f'"f{most}"' in too_large.system
