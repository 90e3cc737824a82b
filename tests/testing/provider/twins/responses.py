from handloom.testing.provider import seals
from tests.testing.provider.twins.common import (
    CLOSED,
    OPEN,
    STRING,
    Post,
    assistant,
    closed,
    linked,
    nested,
    user,
)

MODEL = "gpt-6-luna"
post = Post(
    "responses",
    "/v1/responses",
    {"authorization": "Bearer key"},
    {"model": MODEL, "input": "Hi", "store": False},
)


def items(*middle):
    return post(input=[user(), *middle, user()])


def tool(name="add", **fields):
    return {"type": "function", "name": name, "parameters": CLOSED, **fields}


def call(call_id="c"):
    return {"type": "function_call", "call_id": call_id, "name": "add", "arguments": "{}"}


def result(call_id="c", output="1"):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def output(schema, name="Out"):
    spec = {"type": "json_schema", "name": name, "schema": schema, "strict": True}
    return post(text={"format": spec})


def field(**schema):
    return output(closed(a=schema))


def without(item, key):
    return {k: v for k, v in item.items() if k != key}


def text(kind):
    return [{"type": kind, "text": "Hi"}]


ID = f"rs_{'a' * 24}r0"
THOUGHT = {"type": "reasoning", "id": ID, "summary": []}
THOUGHT["encrypted_content"] = seals.encrypted_reasoning(MODEL, ID)
SAID = assistant(text("output_text"), id=f"msg_{'a' * 24}r1")
UNSEALED = items(without(THOUGHT, "encrypted_content"), SAID)
JSON = post(text={"format": {"type": "json_object"}})
TOOLS = post(tools=[tool()])
LOW = post(reasoning={"effort": "low"})

TWINS = [
    ("key", post, post.header("authorization", None)),
    ("shape", post, post(model=None)),
    ("shape", post, post(input=[3])),
    ("parameter", post(max_output_tokens=99), post(max_tokens=99)),
    ("output-limit", post(max_output_tokens=16), post(max_output_tokens=15)),
    ("effort", LOW, LOW(model="gpt-4o")),
    ("effort", LOW, post(reasoning={"effort": "some"})),
    ("sampling", post(temperature=0, reasoning={"effort": "none"}), post(temperature=0)),
    ("empty", post(input=[user()]), post(input=[])),
    ("role", items(assistant()), items({"role": "model", "content": "Hello"})),
    ("content-type", items(assistant(text("output_text"))), items(assistant(text("input_text")))),
    (
        "content-type",
        items(call(), result(output=text("input_text"))),
        items(call(), result(output=text("text"))),
    ),
    ("duplicate-tool", post(tools=[tool(), tool("sub")]), post(tools=[tool(), tool()])),
    ("tool-name", post(tools=[tool("a" * 64)]), post(tools=[tool("a" * 65)])),
    ("tool-name", items(call(), result()), items(call() | {"name": "a.b"}, result())),
    ("tool-choice", TOOLS(tool_choice="required"), post(tool_choice="required")),
    ("tool-choice", TOOLS(tool_choice=tool()), TOOLS(tool_choice=tool("sub"))),
    ("call-id", items(call("a" * 64), result("a" * 64)), items(call("a" * 65), result("a" * 65))),
    ("unanswered-call", items(call(), result()), items(call())),
    ("orphan-result", items(call(), result()), items(result())),
    ("item-id", items(assistant(id="msg_1")), items(assistant(id="toolu_1"))),
    ("duplicate-item", items(assistant(id="msg_1")), items(*[assistant(id="msg_1")] * 2)),
    ("reasoning-summary", items(THOUGHT, SAID), items(without(THOUGHT, "summary"), SAID)),
    ("reasoning-not-stored", UNSEALED(store=True), UNSEALED),
    ("signature", items(THOUGHT, SAID), items(THOUGHT | {"encrypted_content": "x"}, SAID)),
    ("signature", items(THOUGHT, SAID), items(THOUGHT, SAID)(model="gpt-6.2-sol")),
    ("orphan-reasoning", items(THOUGHT, SAID), items(THOUGHT, without(SAID, "id"))),
    ("missing-reasoning", items(without(SAID, "id")), items(SAID)),
    ("json-word", JSON(input="In JSON."), JSON(instructions="In JSON.")),
    ("format-name", output(CLOSED, "List_int"), output(CLOSED, "List[int]")),
    (
        "schema",
        post(tools=[tool(parameters=OPEN)]),
        post(tools=[tool(parameters=OPEN, strict=True)]),
    ),
    ("schema", output(CLOSED), output(STRING)),
    ("schema", output(CLOSED), output(OPEN)),
    ("schema", output(CLOSED), output(CLOSED | {"required": []})),
    ("schema", output(linked()), output(linked(title="A"))),
    ("schema", output(nested(10)), output(nested(11))),
    ("schema", field(anyOf=[STRING]), field(oneOf=[STRING])),
    ("schema", field(**STRING), field(**STRING, default="a")),
    ("schema", field(type="array", items=STRING), field(type="array", items={})),
    ("schema", field(**STRING, pattern="a"), field(**STRING, pattern="(?!a)")),
    ("schema", field(enum=list(range(1000))), field(enum=list(range(1001)))),
]
