import pytest

from handloom.signing import new_private_key, public_key_of
from tests.together.shop import Shop, script


@pytest.fixture
def shop(provider, monkeypatch):
    """List it before `client`, which must be made with the key that signs answers."""
    key = new_private_key()
    monkeypatch.setenv("HANDLOOM_ANSWER_PRIVATE_KEY", key)
    monkeypatch.setenv("HANDLOOM_ANSWER_PUBLIC_KEYS", public_key_of(key))
    provider.script = script
    return Shop()
