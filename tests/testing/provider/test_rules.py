"""Each rule refuses a request, and lets its twin through."""

import ast
import json
import traceback
from pathlib import Path

import pytest

from handloom.testing.provider import rules
from handloom.testing.provider.apis import ENDPOINTS
from handloom.testing.provider.errors import ApiError
from tests.testing.provider.twins import anthropic, chat, gemini, responses

TWINS = [*responses.TWINS, *chat.TWINS, *anthropic.TWINS, *gemini.TWINS]


@pytest.mark.parametrize(
    ("rule", "valid", "invalid"), TWINS, ids=[f"{valid.api}-{rule}" for rule, valid, _ in TWINS]
)
def test_rule(provider, http, rule, valid, invalid):
    async def answer(request):
        return "Fine."

    provider.script = answer

    accepted = http.post(valid.path, headers=valid.headers, json=valid.body)
    assert accepted.status_code == 200, accepted.text
    provider.verify()

    refused = http.post(invalid.path, headers=invalid.headers, json=invalid.body)
    [rejection] = provider.rejections
    assert (rejection.api, rejection.rule) == (invalid.api, rule)
    assert refused.is_client_error
    assert refused.json()["error"]["message"] == rejection.message
    assert len(provider.requests) == 1
    with pytest.raises(AssertionError, match=rule):
        provider.verify()


def test_every_refusal_in_the_source_has_twins():
    refusals = {
        (path.name, node.lineno)
        for path in Path(rules.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("reject", "unsupported", "check_schema"))
    }
    endpoints = {endpoint.api: endpoint for endpoint in ENDPOINTS}
    reached = set()
    for rule, _, post in TWINS:
        if rule != "shape":
            endpoint, body = endpoints[post.api], json.loads(json.dumps(post.body))
            with pytest.raises(ApiError) as caught:
                endpoint.check(endpoint.wire.read(post.path, post.headers, body))
            reached |= {(Path(f.filename).name, f.lineno) for f in traceback.extract_tb(caught.tb)}

    assert refusals
    assert refusals - reached == set()
