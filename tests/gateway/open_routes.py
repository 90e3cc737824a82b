"""The routes that others than staff can reach. A route is opened by naming it here too.

Each has the bodies that it is walked with. `<thread_id>` and the like stand for Alice's ids.
"""

PUBLIC = {"/", "/console/{path:path}", "/healthz", "/openapi.json", "/readyz"}

_THREAD = "/v1/threads/{thread_id}"
_REQUEST = _THREAD + "/requests/{request_id}"
_NO_BODY = [None]
_HELLO = {"role": "user", "content": "Hello."}
_COMPLETION = {"model": "shop", "messages": [_HELLO], "metadata": {"thread_id": "<thread_id>"}}
_AG_UI = {"threadId": "<thread_id>", "runId": "r"}
_UI_MESSAGE = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hello."}]}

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
}
