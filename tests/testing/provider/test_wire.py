"""Every API round-trips through its official SDK."""

import json

import pytest

from handloom.testing import Call, Fail, Hold, Say
from tests.testing.provider.sdks import SCHEMA, SYSTEM, Anthropic, Chat, Gemini, Responses

TEXT = "One two\nthree  fünf\u2028 "
WORDS = ["One", " two", "\nthree", "  fünf", "\u2028 "]


@pytest.fixture(scope="module", params=[Responses, Chat, Anthropic, Gemini])
def sdk(request, running_provider):
    sdk = request.param(running_provider.url)
    yield sdk
    sdk.client.close()


@pytest.fixture(params=["whole", "streamed"])
def deltas(request):
    return [] if request.param == "streamed" else None


@pytest.fixture
def ask(provider, sdk):
    def ask(answer, deltas=None, **options):
        provider.script = {"adder": [answer]}
        return sdk.ask([sdk.user("Hello")], deltas, **options)

    return ask


def per_api(sdk, responses, chat, anthropic, gemini):
    return {"responses": responses, "chat": chat, "anthropic": anthropic, "gemini": gemini}[sdk.api]


def status(error):
    return getattr(error, "status_code", None) or error.code


def test_text(provider, sdk, ask, deltas):
    seen = ask(TEXT, deltas, limit=500)

    assert seen.text == TEXT
    assert seen.finish == per_api(sdk, "completed", "stop", "end_turn", "STOP")
    assert deltas in (None, WORDS)
    [request] = provider.requests
    assert (request.api, request.model, request.agent) == (sdk.api, sdk.model, "adder")
    assert (request.system, request.text, request.results) == (SYSTEM, "user: Hello", [])
    assert (request.tools, request.tool_schemas) == (["add"], {"add": SCHEMA})
    assert (request.stream, request.max_output_tokens) == (deltas is not None, 500)
    assert not request.disconnected.is_set()


def test_parallel_calls_and_reasoning_are_replayed(provider, sdk, deltas):
    calls = [Call("add", {"a": 1}), Call("add", id="mine")]
    provider.script = {"adder": [Say("Adding.", calls), "Done.", "Welcome."]}
    history = [sdk.user("Hello")]

    first = sdk.ask(history, deltas)
    history += [*first.turn, *sdk.results(first.calls, ["1", "0"])]
    history += [*sdk.ask(history, deltas).turn, sdk.user("Thanks")]

    assert sdk.ask(history, deltas).text == "Welcome."
    assert [call[1:] for call in first.calls] == [("add", '{"a":1}'), ("add", "{}")]
    assert first.finish == per_api(sdk, "completed", "tool_calls", "tool_use", "STOP")
    _, second, third = provider.requests
    assert (second.results, second.last.call_id) == (["1", "0"], "mine")
    assert third.text.splitlines() == [
        "user: Hello",
        'assistant: Adding. add({"a":1}) add({})',
        "tool: 1",
        "tool: 0",
        "assistant: Done.",
        "user: Thanks",
    ]
    opaque = per_api(sdk, "encrypted_content", "reasoning_content", "signature", "thoughtSignature")
    assert json.dumps(third.body).count(f'"{opaque}"') == 2


def test_usage_follows_the_convention_of_each_api(sdk, ask, deltas):
    say = Say("Hi", input_tokens=100, cached_tokens=60, output_tokens=30, reasoning_tokens=20)

    inclusive = (100, 60, 30, 20)
    expected = per_api(sdk, inclusive, inclusive, (40, 60, 30, 20), (100, 60, 10, 20))
    assert ask(say, deltas).usage == expected


def test_refusal_and_safety_block(sdk, ask, deltas):
    refusal = per_api(sdk, "refusal", "refusal", "refusal", "PROHIBITED_CONTENT")
    block = per_api(sdk, "content_filter", "content_filter", "refusal", "SAFETY")

    assert ask(Say("I cannot.", finish="refusal"), deltas).finish == refusal
    assert ask(Say(finish="safety"), deltas).finish == block


def test_the_output_limit_counts_reasoning_and_cuts_text_and_calls(sdk, ask, deltas):
    text = ask("word " * 100, deltas, limit=18)
    call = ask(Call("add", {"a": "long " * 100}), deltas, limit=18)

    assert text.text == "word " * 8
    assert text.usage[2] == per_api(sdk, 18, 18, 18, 10)
    length = per_api(sdk, "max_output_tokens", "length", "max_tokens", "MAX_TOKENS")
    assert text.finish == call.finish == length
    assert all(len(arguments) < 40 for _, _, arguments in call.calls)


@pytest.mark.parametrize("chunks", [0, 2, 99])
def test_a_stream_that_ends_early(ask, chunks):
    deltas = []

    assert ask(Say(TEXT, cut_after=chunks), deltas).finish is None
    assert deltas == WORDS[:chunks]


def test_an_error_inside_a_stream(sdk, ask):
    deltas = []

    with pytest.raises(sdk.error, match=r"(?i)overloaded|server had an error"):
        ask(Say(TEXT, error_after=2), deltas)
    assert deltas == WORDS[:2]


def test_a_broken_reply_is_a_500_when_not_streamed(sdk, ask):
    with pytest.raises(sdk.error) as caught:
        ask(Say(TEXT, cut_after=2))
    assert status(caught.value) == 500


def test_a_held_stream_goes_on_when_released(ask):
    hold = Hold(after=2)

    class Releasing(list):
        def append(self, word):
            super().append(word)
            assert hold.released.done() == (len(self) > 2)
            if len(self) == 2:
                assert hold.reached.wait(10)
                hold.release()

    assert ask(Say(TEXT, hold=hold, chunk_delay=0.001), Releasing()).text == TEXT
    assert not hold.disconnected.is_set()


@pytest.mark.parametrize(
    ("fail", "in_openai", "in_anthropic", "in_gemini"),
    [
        (Fail(401), "invalid_api_key", "authentication_error", "UNAUTHENTICATED"),
        (Fail(404), "model_not_found", "not_found_error", "NOT_FOUND"),
        (Fail(429), "rate_limit_exceeded", "rate_limit_error", "PerMinute"),
        (Fail(429, quota=True), "insufficient_quota", "enforced_spend_limit_reached", "PerDay"),
        (Fail(500), "server_error", "api_error", "INTERNAL"),
        (Fail(529), "server_error", "overloaded_error", "UNAVAILABLE"),
    ],
)
def test_failures(provider, sdk, ask, fail, in_openai, in_anthropic, in_gemini):
    marker = per_api(sdk, in_openai, in_openai, in_anthropic, in_gemini)

    with pytest.raises(sdk.error) as caught:
        ask(fail, [])

    assert marker in str(getattr(caught.value, "body", caught.value))
    unknown_on_responses = (sdk.api, fail.status) == ("responses", 404)
    assert status(caught.value) == (400 if unknown_on_responses else fail.status)
    provider.verify()


def test_retry_after(sdk, ask):
    with pytest.raises(sdk.error) as caught:
        ask(Fail(429, retry_after=1.5))

    assert caught.value.response.headers.get("retry-after") == per_api(sdk, *["1.5"] * 3, None)
    assert ("'retryDelay': '1.5s'" in str(caught.value)) == (sdk.api == "gemini")


def test_the_anthropic_sdk_recognises_a_spend_limit(provider):
    from anthropic.types.shared import EnforcedSpendLimitReachedError

    provider.script = {"adder": Fail(429, quota=True)}
    sdk = Anthropic(provider.url)
    with sdk.client, pytest.raises(EnforcedSpendLimitReachedError):
        sdk.ask([sdk.user("Hello")])


def test_overflow_is_no_fault_and_uses_no_answer(provider, sdk):
    provider.script = {"adder": ["Fits."]}
    provider.windows[sdk.model] = 100
    message = per_api(
        sdk,
        "exceeds the context window",
        "maximum context length",
        "prompt is too long",
        "exceeds the maximum number of tokens",
    )

    with pytest.raises(sdk.error, match=message):
        sdk.ask([sdk.user("word " * 100)])

    assert sdk.ask([sdk.user("word")]).text == "Fits."
    assert (len(provider.overflows), len(provider.requests)) == (1, 1)
    provider.verify()


def test_invalid_arguments_where_the_api_can_carry_them(sdk, ask, deltas):
    call = Call("add", '{"a": ')

    if sdk.api in ("responses", "chat"):
        assert ask(call, deltas).calls[0][2] == '{"a": '
    else:
        with pytest.raises(sdk.error, match="sends arguments as an object"):
            ask(call, deltas)
