"""A caller may change in place what the client gives it, and nothing else changes."""

import pytest

from handloom import node


@pytest.mark.parametrize("size", [1, 40_000])
async def test_changing_a_result_or_a_snapshot_changes_no_other(client, serve, size):
    value = {"rows": [["x" * size]]}

    @node
    def table(ctx):
        return value

    await serve(table)
    result = await client.run(table, value, thread_id="t")
    result.output["rows"][0].clear()
    for message in [*result.messages, *(await client.snapshot("t")).messages]:
        message.data["rows"][0].clear()

    assert (await client.result("t")).output == value
    assert [message.data for message in (await client.snapshot("t")).messages] == [value] * 2
