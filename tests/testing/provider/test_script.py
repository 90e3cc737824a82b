"""How a script is played, and how its faults show."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from handloom.errors import UsageError
from handloom.testing import Hold, Say, ScriptedProvider

PATH = "/v1/chat/completions"


def body(system="You are writer.", model="llama", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]
    return {"model": model, "messages": messages, **fields}


@pytest.fixture
def ask(http):
    def ask(*args):
        reply = http.post(PATH, json=body(*args)).json()
        return reply["choices"][0]["message"]["content"] if "choices" in reply else None

    return ask


def test_a_key_is_an_agent_or_a_model_before_it_is_a_phrase(provider, ask):
    provider.script = {"Be brief": "phrase", "writer": "agent", "qwen": "model"}

    assert ask("You are writer. Be brief.") == "agent"
    assert ask("You are critic. Be brief.", "qwen") == "model"
    assert ask("You are critic. Be brief.") == "phrase"


def test_a_list_plays_once_and_a_new_script_starts_again(provider, ask):
    provider.script = script = {"writer": ["One", {"n": 2}, lambda request: request.last.text]}

    assert [ask() for _ in range(4)] == ["One", '{"n":2}', "Hi", None]
    with pytest.raises(AssertionError, match="'writer' has used its 3 answers"):
        provider.verify()
    provider.script = script
    assert ask() == "One"


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ({"critic": "Hi"}, "none of the keys"),
        (lambda request: None, "None is no answer"),
        (lambda request: 1 / 0, "ZeroDivisionError"),
        (lambda request: pytest.fail("wrong prompt"), "wrong prompt"),
    ],
)
def test_a_faulty_script_fails_the_request_and_the_test(provider, ask, script, fault):
    provider.script = script

    assert ask() is None
    with pytest.raises(AssertionError, match=fault):
        provider.verify()


def test_scripts_that_block_do_not_hold_up_each_other(provider, ask):
    together = threading.Barrier(50, timeout=60)
    provider.script = lambda request: str(together.wait())

    with ThreadPoolExecutor(50) as pool:
        assert len(set(pool.map(lambda _: ask(), range(50)))) == 50


def test_stopping_drops_a_held_reply_and_frees_the_port():
    hold = Hold()
    with ThreadPoolExecutor(1) as pool:
        with ScriptedProvider({"writer": Say("Hi", hold=hold)}) as first:
            asked = pool.submit(httpx2.post, first.url + PATH, json=body(), trust_env=False)
            assert hold.reached.wait(60)
        assert isinstance(asked.exception(), httpx2.TransportError)

    with ScriptedProvider(port=httpx2.URL(first.url).port) as second:
        assert second.url == first.url


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="cannot be a list"):
        ScriptedProvider(["Hello"])
    with pytest.raises(UsageError, match="has not started"):
        _ = ScriptedProvider().url
    with pytest.raises(UsageError, match="Unknown finish"):
        Say(finish="done")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="in use"):
        ScriptedProvider(port=taken.getsockname()[1]).__enter__()
