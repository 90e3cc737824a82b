"""Each server's own way of saying what went wrong."""

import anthropic
import botocore.exceptions
import google.auth.exceptions
import openai
import pytest

from handloom import Agent
from handloom.models import Model, ModelError, Price, complete
from handloom.testing import Harness
from tests.models.common import CLAUDE, GPT, chunk, failure, prompt, served, user

PROSE = "The quick brown fox jumps over the lazy dog, and then it rests. "


@pytest.mark.parametrize(
    "message",
    [
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "This model's maximum context length is 4096 tokens. However, you requested 9000.",
        "prompt too long; exceeded max context length by 4904 tokens",
        "the input length exceeds the context length",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "However, the model is loaded with context length of only 4096 tokens",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Please reduce the length of the messages or completion.",
        "The input (9000 tokens) is longer than the model's context length (4096 tokens).",
        "Your request exceeded model token limit: 131072",
    ],
)
@pytest.mark.parametrize("nested", [True, False])
async def test_an_overflow(canned, message, nested):
    canned.answer({"error": {"message": message} if nested else message}, 400)

    assert (await failure(served(canned, "llama"))).kind == "overflow"


async def test_a_prompt_that_the_server_cut_in_silence(provider):
    provider.windows["qwen3:8b"] = 4096
    model = served(provider, "qwen3:8b")

    assert (await complete(model, prompt(user(PROSE * 240)))).message.text == "Fine."
    with pytest.raises(ModelError, match="read only 4096 tokens") as caught:
        await complete(model, prompt(user(PROSE * 400)))

    assert caught.value.kind == "overflow"


def test_a_thread_that_outgrows_an_unknown_window_is_compacted():
    agent = Agent("clerk", Model("qwen3:8b", base_url="http://127.0.0.1/v1"))
    with Harness(agent, {"clerk:summariser": "Foxes.", "clerk": "Noted."}) as harness:
        harness.provider.windows["qwen3:8b"] = 4096
        outputs = [harness.run(PROSE * 200, thread_id="one").output for _ in range(2)]

        assert outputs == ["Noted.", "Noted."]
        assert "Foxes." in harness.provider.requests[-1].text


async def test_text_that_packs_into_few_tokens_was_not_cut(canned):
    canned.stream(chunk(content="Fine."), chunk("stop") | {"usage": {"prompt_tokens": 900}})

    completion = await complete(served(canned, "llama"), prompt(user(("-" * 79 + "\n") * 400)))

    assert completion.message.text == "Fine."


async def test_only_passing_response_failures_are_retried(canned):
    codes = openai.types.responses.ResponseError.model_fields["code"].annotation.__args__
    retried = set()
    for code in codes:
        failed = {"status": "failed", "error": {"code": code, "message": "No."}}
        canned.stream({"type": "response.failed", "response": failed})
        if (await failure(served(canned, GPT))).retryable:
            retried.add(code)

    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}


async def test_an_unreadable_call_at_groq_is_asked_for_again(canned):
    error = {"code": "tool_use_failed", "message": "Failed.", "failed_generation": "add(1"}
    canned.answer({"error": error}, 400)

    assert (await failure(served(canned, "llama"))).retryable


async def test_openrouters_cause(canned):
    error = {"message": "Provider returned error", "metadata": {"raw": "Tools are unsupported"}}
    canned.answer({"error": error}, 400)

    assert "Tools are unsupported" in str(await failure(served(canned, "vendor/model")))


async def test_openrouters_cost_counts_unless_the_model_has_its_own_price(canned):
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0, "cost": 0.25}
    canned.stream(chunk(content="Hi"), chunk("stop") | {"usage": usage})

    for price, cost in (None, 0.25), (Price(input=2, output=2), 2):
        used = (await complete(served(canned, "vendor/model", price=price), prompt())).usage
        assert (used.cost, used.unpriced_calls) == (cost, 0)


class ExpiredCredentials:
    token, expired = None, True

    def refresh(self, request):
        raise google.auth.exceptions.RefreshError("Reauthentication is needed.")


async def test_an_expired_sign_in_is_no_network_fault(canned):
    def expired():
        raise botocore.exceptions.TokenRetrievalError(provider="sso", error_msg="Too old")

    vertex = anthropic.AsyncAnthropicVertex(
        region="global", project_id="p", credentials=ExpiredCredentials(), base_url=canned.url
    )
    azure = openai.AsyncAzureOpenAI(
        api_version="1", azure_endpoint=canned.url, azure_ad_token_provider=expired
    )
    for name, client in (CLAUDE, vertex), (GPT, azure):
        async with client:
            error = await failure(Model(name, client=client))

        assert error.kind == "auth"
        assert "sign in again" in str(error)
    assert canned.requests == []
