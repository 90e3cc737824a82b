"""An MCP server on loopback, which answers each call in the way that a test asks for."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from handloom import Agent, MCPTools, OutcomeUnknownError, UsageError
from handloom.testing import Call
from handloom.tools.base import ToolError
from handloom.tools.json_schema import schema_problems

OBJECT = {"type": "object"}
NOTE = OBJECT | {"properties": {"note": {"type": "string"}}}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "shop", "version": "1"},
}
CONTEXT = SimpleNamespace(idempotency_key="key")


def said(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


def error(code, message="No."):
    return {"error": {"code": code, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answers = {
            "initialize": {"result": HELLO},
            "tools/list": {"result": {"tools": self.server.tools}},
            "tools/call": self.server.answer,
        }
        answer = answers.get(asked["method"], error(-32601)) if "id" in asked else 202
        if asked["method"] == "tools/call":
            self.server.calls.append(asked["params"]["name"])
        if isinstance(answer, dict):
            body = json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer})
            self.send(200, "application/json", body)
        elif answer != "hang up":
            self.send(*(answer if isinstance(answer, tuple) else (answer, "text/html", "<p>")))

    def send(self, status, kind, body):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hints = {"readOnlyHint": True, "idempotentHint": True}
        refund = {"name": "refund", "inputSchema": OBJECT, "outputSchema": NOTE}
        server.tools, server.calls = [refund | {"annotations": hints}], []
        server.answer = said("Refunded.")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def shop(server):
    made = []

    def shop(**options):
        made.append(MCPTools("shop", url=f"http://127.0.0.1:{server.server_port}/mcp", **options))
        return made[-1]

    yield shop
    for each in made:
        await each.close()


IN_DOUBT = [
    *(200, 202, 303, 408, 499, 500, 502, 524),
    "hang up",
    (200, "application/json", '{"jsonrpc": "2.'),
    (200, "text/event-stream", ": nothing more\n\n"),
    (500, "application/json", json.dumps({"jsonrpc": "2.0", "id": None, **error(-32602)})),
    {"result": {"content": "not a list"}},
    *map(error, (-32603, -32000, 0, 504)),
    error(-32602, "Invalid structured content for tool refund"),
    said("Output validation error: None is not of type 'string'", isError=True),
    said("Error executing tool refund", isError=True),
]
REFUSED = [400, 401, 403, 404, 413, 429, error(-32602), error(-32601), error(4001)]


async def test_only_a_refusal_is_a_failure(server, shop):
    [refund] = await shop().tools()
    for answers, kind in (IN_DOUBT, OutcomeUnknownError), (REFUSED, ToolError):
        for server.answer in answers:
            [outcome] = await asyncio.gather(refund.run({}, CONTEXT), return_exceptions=True)
            assert isinstance(outcome, kind), server.answer
    assert len(server.calls) == len(IN_DOUBT + REFUSED)


@pytest.mark.parametrize("options", [{}, {"idempotent": True}])
async def test_the_model_is_not_left_to_repeat_a_call(run, provider, server, shop, options):
    server.answer, provider.script = 500, lambda request: Call("refund")
    result = await run(Agent("clerk", "gpt-6-luna", tools=[shop(**options)]))
    assert (result.requests[0].kind, server.calls) == ("outcome_unknown", ["refund"])


async def test_a_read_only_tool_fails_with_the_cause(server, shop):
    [refund], server.answer = await shop(read_only=True).tools(), 500
    with pytest.raises(ToolError, match="HTTP 500"):
        await refund.run({}, CONTEXT)


async def test_options_are_ours_and_never_the_servers_hints(shop):
    [plain] = await shop().tools()
    assert (plain.read_only, plain.idempotent, plain.approver) == (False, False, "staff")
    [own] = await shop(approver="user", options={"refund": {"read_only": True}}).tools()
    assert (own.read_only, own.idempotent, own.approver, own.approval) == (True, True, "user", True)
    with pytest.raises(UsageError, match="read_only=False"):
        shop(read_only=True, options={"refund": {"idempotent": False}})


async def test_all_that_a_result_says_reaches_the_model(server, shop):
    [refund] = await shop().tools()
    table = {"uri": "file:///a.csv", "mimeType": "text/csv; charset=utf-8", "blob": "YSxi"}
    for server.answer, content in [
        (said("Refunded."), "Refunded."),
        (said("Refunded.", structuredContent={"note": None}), "Refunded."),
        (said("Refunded.", structuredContent={"note": 7}), 'Refunded.\n{"note":7}'),
        (said('{"note": "\\u00e9"}', structuredContent={"note": "é"}), '{"note": "\\u00e9"}'),
        ({"result": {"content": [], "structuredContent": {"note": "a"}}}, '{"note":"a"}'),
        ({"result": {"content": [{"type": "resource", "resource": table}]}}, "a,b"),
    ]:
        result = await refund.run({}, CONTEXT)
        assert (result.content, result.failed) == (content, False)


async def test_different_names_stay_different_tools(run, provider, server, shop):
    names = ["查看库存", "创建订单", "a.b", "a/b", "a_b", "x" * 70 + "1", "x" * 70 + "2"]
    server.tools = [{"name": name, "inputSchema": OBJECT} for name in names]
    provider.script = {"clerk": [lambda request: [Call(name) for name in request.tools], "Done."]}
    assert (await run(Agent("clerk", "gpt-6-luna", tools=[shop()]))).output == "Done."
    assert sorted(server.calls) == sorted(names)


@pytest.mark.parametrize(
    ("rule", "fits", "misses"),
    [
        ({"pattern": r"^\p{L}+$"}, "Zoë", "R2"),
        ({"pattern": r"^(?<year>\d{4})$"}, "2026", "٢٠٢٦"),
        ({"pattern": r"^(?!\.)[a-z.]+$"}, "a.b", "a.b\n"),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"items": [{"type": "integer"}]}, [1], ["a"]),
    ],
)
def test_schemas_mean_what_they_do_on_the_server(rule, fits, misses):
    schema = OBJECT | {"properties": {"it": rule}}
    assert not schema_problems(schema, {"it": fits})
    assert schema_problems(schema, {"it": misses}).startswith("$.it")


def test_a_schemas_addresses_are_not_fetched(server):
    address = f"http://127.0.0.1:{server.server_port}/schema"
    assert not schema_problems(OBJECT | {"$schema": address}, {})
    with pytest.raises(UsageError, match="Schema is invalid"):
        schema_problems({"$ref": address}, {})
