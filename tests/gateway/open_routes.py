"""The routes that others than staff can reach. A route is opened by naming it here too.

Each has the bodies that it is walked with. `<thread_id>` and the like stand for Alice's ids.
Where a path has an `{operation}`, each is a pair of that and the body.
"""

PUBLIC = {"/", "/console/{path:path}", "/healthz", "/openapi.json", "/readyz", "/sign-in"}

_THREAD = "/v1/threads/{thread_id}"
_REQUEST = _THREAD + "/requests/{request_id}"
_NO_BODY = [None]
_HELLO = {"role": "user", "content": "Hello."}
_COMPLETION = {"model": "shop", "messages": [_HELLO], "metadata": {"thread_id": "<thread_id>"}}
_AG_UI = {"threadId": "<thread_id>", "runId": "r"}
_UI_MESSAGE = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hello."}]}
_MESSAGE = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "approve"}]}
_AT_ONCE = {"configuration": {"returnImmediately": True}}
_TO_THREAD = {"message": _MESSAGE | {"contextId": "<thread_id>"}, **_AT_ONCE}
_TO_TASK = {"message": _MESSAGE | {"taskId": "<task_id>"}, **_AT_ONCE}


def _rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _tool(name, **arguments):
    return _rpc("tools/call", name=name, arguments=arguments)


FOR_USERS = {
    "GET /v1/about": _NO_BODY,
    "GET /v1/inbox": _NO_BODY,
    "GET /v1/threads": _NO_BODY,
    "POST /v1/runs": [{"team": "shop", "task": "Hello.", "thread_id": "<thread_id>"}],
    f"GET {_THREAD}": _NO_BODY,
    f"GET {_THREAD}/stream": _NO_BODY,
    f"GET {_THREAD}/requests": _NO_BODY,
    f"GET {_THREAD}/files/{{file_id}}": _NO_BODY,
    f"GET {_THREAD}/runs/{{run_id}}": _NO_BODY,
    f"GET {_THREAD}/runs/{{run_id}}/stream": _NO_BODY,
    f"PUT {_THREAD}/secrets": [{"secrets": {"oauth": "a-newer-token"}}],
    f"POST {_THREAD}/cancel": _NO_BODY,
    f"POST {_REQUEST}/approve": _NO_BODY,
    f"POST {_REQUEST}/reject": _NO_BODY,
    f"POST {_REQUEST}/resolve": [{"answer": "Yes."}],
    f"POST {_REQUEST}/withdraw": _NO_BODY,
    f"GET {_REQUEST}": _NO_BODY,
    "POST /v1/markdown": [{"texts": ["*Hello.*"]}],
    "GET /v1/models": _NO_BODY,
    "GET /v1/models/{model}": _NO_BODY,
    "POST /v1/chat/completions": [_COMPLETION, _COMPLETION | {"stream": True}],
    "POST /v1/ag-ui/{team}": [
        _AG_UI,
        _AG_UI | {"messages": [{"id": "m", **_HELLO}]},
        _AG_UI | {"resume": [{"interruptId": "<request_id>", "status": "cancelled"}]},
    ],
    "POST /v1/ai-sdk/{team}": [{"id": "<thread_id>", "messages": [_UI_MESSAGE]}],
    "GET /v1/ai-sdk/{team}/{chat_id}/stream": _NO_BODY,
    "GET /a2a/{team}": _NO_BODY,
    "POST /a2a/{team}": [
        _rpc("GetTask", id="<task_id>"),
        _rpc("ListTasks"),
        _rpc("ListTasks", contextId="<thread_id>"),
        _rpc("SubscribeToTask", id="<task_id>"),
        _rpc("SendMessage", **_TO_THREAD),
        _rpc("SendMessage", **_TO_TASK),
        _rpc("CancelTask", id="<task_id>"),
    ],
    "GET /a2a/{team}/{operation:path}": [
        (".well-known/agent-card.json", None),
        ("tasks", None),
        ("tasks/<task_id>", None),
        ("tasks/<task_id>:subscribe", None),
    ],
    "POST /a2a/{team}/{operation:path}": [
        ("message:send", _TO_THREAD),
        ("message:send", _TO_TASK),
        ("tasks/<task_id>:cancel", None),
    ],
    # Its one operation, on push notifications, is not offered.
    "DELETE /a2a/{team}/{operation:path}": [],
    "POST /mcp": [
        _rpc("tools/list"),
        _tool("shop", task="Hello.", thread_id="<thread_id>"),
        _tool("handloom_result", task_id="<task_id>"),
        _tool("handloom_answer", task_id="<task_id>", request_id="<request_id>", answer="approve"),
        _tool("handloom_cancel", task_id="<task_id>"),
    ],
}
