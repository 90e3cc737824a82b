from handloom.testing.provider import seals
from tests.testing.provider.twins.common import CLOSED, OPEN, Post, assistant, closed, user

TOOLS = [{"type": "function", "function": {"name": "add", "parameters": CLOSED}}]
SYSTEM = {"role": "system", "content": "Be brief."}
post = Post(
    "chat",
    "/v1/chat/completions",
    {"authorization": "Bearer key"},
    {"model": "gpt-4o", "messages": [user()]},
)
luna, local = post(model="gpt-6-luna"), post(model="llama")
deepseek = post(model="deepseek-flash", tools=TOOLS)


def after(*messages, on=post):
    return on(messages=[user(), *messages])


def calls(*ids):
    function = {"name": "add", "arguments": "{}"}
    return assistant(None, tool_calls=[{"id": i, "function": function} for i in ids])


def result(call_id, content="1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def thought(text):
    return after(assistant(reasoning_content=text), user(), on=deepseek)


def output(schema, on=post):
    spec = {"name": "Out", "schema": schema, "strict": True}
    return on(response_format={"type": "json_schema", "json_schema": spec})


def taking(schema):
    return post(tools=[{"type": "function", "function": {"name": "add", "parameters": schema}}])


GIF = user([{"type": "image_url", "image_url": {"url": "data:image/gif;base64,AA=="}}])
PDF = user([{"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}}])
USAGE = post(stream_options={"include_usage": True})
JSON = post(response_format={"type": "json_object"})
FORCED = deepseek(tool_choice="required")
DEVELOPER = post(messages=[SYSTEM | {"role": "developer"}, user()])
IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]

TWINS = [
    ("media-type", local(messages=[GIF]), local(messages=[GIF], model="llama3:8b")),
    ("media-type", local(messages=[PDF]), local(messages=[PDF], model="llama3:8b")),
    ("schema", taking(CLOSED), taking(CLOSED | {"anyOf": [CLOSED]})),
    (
        "schema",
        taking(closed(a={"type": "array", "items": {}})),
        taking(closed(a={"type": "array"})),
    ),
    ("key", local.header("authorization", None), post.header("authorization", None)),
    ("empty", post, post(messages=[])),
    ("empty", post(tools=TOOLS), post(tools=[])),
    ("empty", after(assistant(), user()), after(assistant(tool_calls=[]), user())),
    ("empty", after(assistant(""), user()), after(assistant(None), user())),
    ("stream-options", USAGE(stream=True), USAGE),
    ("output-limit", post(max_tokens=1), post(max_tokens=0)),
    ("parameter", luna(max_completion_tokens=99), luna(max_tokens=99)),
    ("sampling", post(top_p=0.5), luna(top_p=0.5)),
    ("tools-with-reasoning", luna(tools=TOOLS, reasoning_effort="none"), luna(tools=TOOLS)),
    ("tool-choice", post(tools=TOOLS, tool_choice="auto"), post(tool_choice="auto")),
    ("role", DEVELOPER, DEVELOPER(model="deepseek-flash")),
    ("content-type", after(user(IMAGE)), after(calls("a"), result("a", IMAGE))),
    ("call-id", after(calls("a" * 40), result("a" * 40)), after(calls("a" * 41), result("a" * 41))),
    ("call-id", after(calls("a"), result("a")), after(calls(""), result(""))),
    ("orphan-result", after(calls("a"), result("a")), after(result("a"))),
    (
        "unanswered-call",
        after(calls("a"), result("a"), user()),
        after(calls("a"), user(), result("a")),
    ),
    (
        "duplicate-call-id",
        after(calls("a", "b"), result("b"), result("a")),
        after(calls("a", "a"), result("a"), result("a")),
    ),
    ("json-word", JSON(messages=[user("In JSON.")]), JSON),
    ("schema", output(CLOSED), output(OPEN)),
    ("output-format", output(CLOSED), output(CLOSED, on=deepseek)),
    ("forced-tool", FORCED(thinking={"type": "disabled"}), FORCED),
    ("missing-reasoning", thought(""), thought(None)),
    ("signature", thought(seals.reasoning_content("deepseek-flash")), thought("Another's.")),
    ("system-position", local(messages=[SYSTEM, user()]), local(messages=[user(), SYSTEM])),
    ("alternation", after(user()), after(user(), on=local)),
    ("alternation", after(assistant(), user(), on=local), after(assistant(), on=local)),
]
