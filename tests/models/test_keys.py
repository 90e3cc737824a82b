"""A key goes only where it was meant to go."""

import subprocess
import sys
import traceback

import pytest

from handloom.errors import UsageError
from handloom.models import Model, complete
from tests.models.common import (
    CLAUDE,
    DEEPSEEK,
    GEMINI,
    GPT,
    failure,
    on_every_api,
    prompt,
    served,
)

KEY = "planted-0123456789abcdef"
HOMES = {
    GPT: ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    DEEPSEEK: ("DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL"),
    CLAUDE: ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    GEMINI: ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
}
AMBIENT = [
    *(key for key, _ in HOMES.values()),
    *("GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"),
    *("OPENAI_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
]


@pytest.fixture
def planted(monkeypatch):
    for variable in AMBIENT:
        monkeypatch.setenv(variable, f"planted-{variable}")
    for variable in "OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS":
        monkeypatch.setenv(variable, f"X-{variable[0]}: planted-{variable}")


def planted_in(request):
    return {
        value.rpartition("planted-")[2] for value in request.headers.values() if "planted" in value
    }


@on_every_api
@pytest.mark.parametrize("paired", [None, "OPENAI_API_KEY"])
async def test_a_base_url_gets_only_the_key_paired_with_it(canned, planted, name, paired):
    await failure(served(canned, name, api_key_env=paired))

    [request] = canned.requests
    assert planted_in(request) == {paired} - {None}
    assert "planted" not in f"{request.path} {request.body}"


@on_every_api
async def test_a_provider_gets_its_own_key_and_no_other(canned, planted, monkeypatch, name):
    key, url = HOMES[name]
    monkeypatch.setenv(url, canned.url)

    await failure(Model(name))

    sent = planted_in(canned.requests[0])
    assert key in sent
    assert {variable.split("_")[0] for variable in sent} == {key.split("_")[0]}


@on_every_api
async def test_the_scripted_provider_gets_no_key(provider, planted, name):
    await complete(Model(name, headers={"X-Api-Key": KEY}), prompt())

    assert planted_in(provider.requests[0]) == set()


def test_the_scripted_provider_must_be_on_loopback(monkeypatch):
    monkeypatch.setenv("HANDLOOM_SCRIPTED_PROVIDER", "http://provider.invalid")

    with pytest.raises(UsageError, match="must be a loopback URL"):
        Model(GPT).check()


@on_every_api
async def test_a_redirect_is_not_followed(canned, monkeypatch, name):
    monkeypatch.setenv("MY_KEY", KEY)
    canned.answer({}, 307, headers={"location": f"{canned.url}/elsewhere"})

    error = await failure(served(canned, name, api_key_env="MY_KEY"))

    assert (len(canned.requests), error.kind) == (1, "bad_request")


@on_every_api
@pytest.mark.parametrize("padding", [0, 380])
async def test_an_error_that_echoes_the_key(canned, monkeypatch, name, padding):
    key = f"{KEY}-{name}"
    monkeypatch.setenv("MY_KEY", f" {key}\r\n")
    canned.answer({"error": {"code": 401, "message": f"{'x' * padding} {key} is wrong"}}, 401)

    error = await failure(served(canned, name, api_key_env="MY_KEY"))

    assert "Check the key in MY_KEY" in str(error)
    assert "planted" not in "".join(traceback.format_exception(error))
    assert error.__context__ is None


async def test_secrets_in_a_header_or_an_address(canned):
    canned.answer({"error": "header-0123456789 password-0123456789"}, 404)
    url = canned.url.replace("//", "//me:password-0123456789@")
    model = Model("llama", base_url=url, headers={"Authorization": "Bearer header-0123456789"})

    assert "0123456789" not in f"{await failure(model)} {model!r} {model.backoff_key}"


@pytest.mark.parametrize(
    "key", ["sk-proj-a1b2c3", f"gsk_{'a1' * 26}", "AIzaSyA1b2C3d4E5f6G_7h8I9j0K1l2M3n4O5p6"]
)
def test_a_key_given_in_place_of_its_variable_is_not_shown(key):
    with pytest.raises(UsageError, match="name of a variable") as caught:
        Model(GPT, api_key_env=key).check()

    assert key not in str(caught.value)


@on_every_api
@pytest.mark.parametrize("value", [None, " ", "“pasted”"])
async def test_a_missing_key_is_one_line(canned, monkeypatch, name, value):
    key, url = HOMES[name]
    monkeypatch.setenv(url, canned.url)
    if value:
        monkeypatch.setenv(key, value)

    with pytest.raises(UsageError, match=rf"\A.*{key}.*\Z"):
        await complete(Model(name), prompt())
    assert canned.requests == []


def test_no_sdk_is_loaded_early_and_a_missing_one_is_one_line():
    program = f"""
import sys
from handloom.errors import UsageError
from handloom.models import Model
models = [Model(name) for name in {list(HOMES)}]
for module in "openai", "anthropic", "google.genai", "genai_prices":
    assert module not in sys.modules, module
    sys.modules[module] = None
for model in models:
    try:
        model.check()
    except UsageError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()

    extras = ["openai", "openai", "anthropic", "gemini"]
    assert [line.partition("Run: ")[2] for line in lines] == [
        f"pip install 'handloom[{extra}]'" for extra in extras
    ]
