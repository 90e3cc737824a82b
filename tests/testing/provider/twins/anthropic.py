from handloom.testing.provider import seals
from tests.models.common import picture
from tests.testing.provider.twins.common import (
    CLOSED,
    OPEN,
    RECURSIVE,
    STRING,
    Post,
    assistant,
    closed,
    user,
)

MODEL, OLD = "claude-sonnet-5-5", "claude-sonnet-4-5"
TOOL = {"name": "add", "input_schema": CLOSED}
TEXT = {"type": "text", "text": "Hi"}
post = Post(
    "anthropic",
    "/v1/messages",
    {"x-api-key": "key", "anthropic-version": "2026-10-21"},
    {"model": MODEL, "max_tokens": 2000, "messages": [user()], "tools": [TOOL]},
)


def after(*messages):
    return post(messages=[user(), *messages])


def call(call_id="c", arguments=CLOSED):
    return assistant([{"type": "tool_use", "id": call_id, "name": "add", "input": arguments}])


def result(call_id="c", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, **fields}


def step(call_id="c", **fields):
    return call(call_id), user([result(call_id, **fields)])


def output(schema):
    return post(output_config={"format": {"type": "json_schema", "schema": schema}})


def budget(tokens, on=post):
    return on(model=OLD, thinking={"type": "enabled", "budget_tokens": tokens})


def thought(model=MODEL, **changes):
    *_, (_, prefix) = seals.conversation_prefixes(post.body)
    signature = seals.thinking_signature(model, "Hm.", prefix)
    block = {"type": "thinking", "thinking": "Hm.", "signature": signature, **changes}
    return after(assistant([block]), *step())(model=model)


def marked(count):
    return after(user([TEXT | {"cache_control": {"type": "ephemeral"}}] * count))


def shown(*images, **changes):
    sources = [{"media_type": i.media_type, "data": i.base64, **changes} for i in images]
    return after(user([{"type": "image", "source": {"type": "base64", **s}} for s in sources]))


def taking(schema):
    return post(tools=[TOOL | {"input_schema": schema}])


def fields(count, field=STRING, **changes):
    return output(closed(**{f"f{n}": field for n in range(count)}) | changes)


SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
UNION = {"anyOf": [STRING, {"type": "null"}]}
DOT, WIDE = picture(1, 1), picture(2001, 1)
DOCUMENT = {"type": "document", "source": {"type": "base64", "data": "AA=="}}
FORCED = post(tool_choice={"type": "any"})
LENIENT = thought()(
    system="Changed.",
    thinking={"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
)

TWINS = [
    ("last-turn", after(assistant([TEXT, SEARCH])), after(assistant([TEXT]))),
    ("server-tool", after(assistant([SEARCH, FOUND]), user()), after(assistant([SEARCH]), user())),
    ("server-tool", after(assistant([SEARCH, FOUND]), user()), after(assistant([FOUND]), user())),
    ("image-size", shown(picture(1, 8000)), shown(picture(1, 8001))),
    ("image-size", shown(*[WIDE] * 20), shown(*[WIDE] * 21)),
    ("image-size", shown(DOT), shown(DOT, data="A" * 10_500_000)),
    ("image-count", shown(*[DOT] * 100), shown(*[DOT] * 101)),
    ("image-type", shown(DOT), shown(DOT, media_type="image/jpeg")),
    ("schema", taking(closed(a=UNION)), taking(CLOSED | {"oneOf": [CLOSED]})),
    ("schema", taking(closed(city=STRING)), taking(closed(城市=STRING))),
    ("schema", taking(closed(a={"items": STRING})), taking(closed(a={"items": [STRING]}))),
    ("schema", fields(24, required=[]), fields(25, required=[])),
    ("schema", fields(16, UNION), fields(17, UNION)),
    ("key", post, post.header("x-api-key", None)),
    ("version", post, post.header("anthropic-version", None)),
    ("output-limit", post, post(max_tokens=None)),
    ("sampling", post(top_k=5).header("anthropic-version", "2023-06-01"), post(top_k=5)),
    ("effort", post(output_config={"effort": "low"}), post(output_config={"effort": "none"})),
    ("thinking-mode", budget(1024), budget(1024)(model=MODEL)),
    ("thinking-budget", budget(1024), budget(1023)),
    ("thinking-budget", budget(1999), budget(2000)),
    ("forced-tool", FORCED(model=OLD), FORCED),
    ("forced-tool", FORCED(model=OLD), budget(1024, on=FORCED)),
    ("tool-choice", FORCED(model=OLD), FORCED(model=OLD, tools=None)),
    ("tool-name", post, post(tools=[TOOL | {"name": "a b"}])),
    ("no-tools", after(*step())(tools=[TOOL | {"name": "other"}]), after(*step())(tools=None)),
    ("schema", post, post(tools=[TOOL | {"input_schema": STRING}])),
    (
        "schema",
        post(tools=[TOOL | {"strict": True}]),
        post(tools=[TOOL | {"strict": True, "input_schema": OPEN}]),
    ),
    ("schema", output(CLOSED), output(RECURSIVE)),
    ("schema", output(CLOSED), output(closed(a=STRING | {"maxLength": 3}))),
    ("last-turn", after(assistant())(model=OLD), after(assistant())),
    ("role", after(user()), after({"role": "system", "content": "Hi"})),
    ("empty", post, post(messages=[])),
    ("empty", after(assistant(), user()), after(assistant([]), user())),
    ("empty", after(user(" a")), after(user(" \n"))),
    ("empty", after(*step()), after(*step(is_error=True))),
    ("empty", after(*step(content=[TEXT])), after(*step(content=[TEXT | {"text": ""}]))),
    ("content-type", after(user([DOCUMENT])), after(assistant([DOCUMENT]), user())),
    ("content-type", after(user([TEXT])), after(user([TEXT | {"citations": [{}]}]))),
    ("cache-markers", marked(4), marked(5)),
    ("arguments", after(*step()), after(call(arguments="{}"), user([result()]))),
    ("call-id", after(*step("a-b")), after(*step("a:b"))),
    ("duplicate-call-id", after(*step("a"), *step("b")), after(*step("a"), *step("a"))),
    ("orphan-result", after(*step()), after(user([result()]))),
    (
        "unanswered-call",
        after(call(), user([result(), TEXT])),
        after(call(), user([TEXT, result()])),
    ),
    ("missing-reasoning", budget(1024, on=thought(OLD)), budget(1024, on=after(*step()))),
    (
        "missing-reasoning",
        budget(1024, on=post(messages=[*thought(OLD).body["messages"], *step("d")])),
        budget(1024, on=after(*step(), *step("d"))),
    ),
    ("signature", thought(), thought(thinking="Hmm.")),
    ("signature", thought(), thought(signature="")),
    ("signature", thought(OLD), thought(OLD)(model=MODEL)),
    ("thinking-binding", thought(OLD)(system="Changed."), thought()(system="Changed.")),
    ("thinking-binding", thought(), thought()(tools=[TOOL, TOOL | {"name": "more"}])),
    (
        "thinking-binding",
        thought(),
        post(messages=[user("A summary."), *thought().body["messages"][1:]]),
    ),
    (
        "parameter",
        LENIENT.header("anthropic-beta", "thinking-binding-controls-2026-08-01"),
        LENIENT,
    ),
]
