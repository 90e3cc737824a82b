"""A conversation of large values costs each step only what is new."""

from collections import Counter

from handloom.bus.blobs import Blobs
from handloom.series import Series
from handloom_contracts.messages import Message


async def test_a_list_that_outgrows_the_cache_fetches_each_value_once(client):
    fetched = Counter()

    class Counting(Blobs):
        async def get(self, thread, digest):
            fetched[digest] += 1
            return await super().get(thread, digest)

    blobs, stubs = Counting(client.bus.js, client.bus.subjects, megabytes=1), Series()
    messages = [Message(role="user", text=letter * 200_000) for letter in "abcdefgh"]
    for count, message in enumerate(messages, 1):
        stubs = stubs.plus([await blobs.stash("t", message)])
        assert await blobs.load_all("t", "chat", stubs) == messages[:count]
    assert list(fetched.values()) == [1] * len(messages)

    # The same name may come to mean another list, as when a handoff hides the history.
    assert await blobs.load_all("t", "chat", stubs[::-1]) == messages[::-1]
    assert await blobs.load_all("t", "chat", stubs[-1:]) == messages[-1:]
