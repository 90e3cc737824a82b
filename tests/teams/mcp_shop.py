"""A real MCP server. `python mcp_shop.py` speaks stdio, and `python mcp_shop.py PORT` HTTP."""

import os
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

shop = MCPServer("shop", log_level="WARNING")


def note(text):
    with Path("calls").open("a") as calls:
        print(text, file=calls)


@shop.tool()
def whoami() -> str:
    return str(os.getpid())


@shop.tool()
def refund(amount: int) -> str:
    """Gives money back."""
    note(f"refund {amount}")
    if amount > 1000:
        raise ToolError("That is too much.")
    return f"Refunded {amount}."


@shop.tool()
def crash() -> str:
    """Takes effect, and the first time dies before it answers."""
    note("crash")
    if Path("calls").read_text().count("crash") == 1:
        os._exit(1)
    return "Survived."


@shop.tool(name="shelf.photo")
def photo() -> list:
    return ["The shelf.", Image(data=b"\x89PNG\r\n\x1a\n", format="png")]


@shop.tool()
def environment() -> str:
    return " ".join(os.environ)


def behind_a_proxy(app):
    async def proxy(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] != "http":
            answer = app
        elif headers.get(b"authorization") != b"Bearer open-sesame-123":
            answer = Response(status_code=401)
        elif "sessions" in sys.argv and headers.get(b"mcp-method") == b"server/discover":
            # As servers of the older protocol do, which then keep a session for each client.
            answer = Response(status_code=400)
        elif Path("overloaded").exists() and headers.get(b"mcp-method") == b"tools/call":
            answer = Response(status_code=504)
        else:
            answer = app
        await answer(scope, receive, send)

    return proxy


if len(sys.argv) == 1:
    shop.run()
else:
    app = behind_a_proxy(shop.streamable_http_app())
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
