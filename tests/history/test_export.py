import io
import json
import re

import pytest

import handloom
from handloom import ConflictError, UsageError, node
from tests.history.common import LOGS, NOTHING, stored_counts
from tests.support.waiting import events_of

SWARM = (LOGS / "swarm.jsonl").read_bytes()
LINES = SWARM.splitlines(keepends=True)
BLOB = next(number for number, line in enumerate(LINES, 1) if line.startswith(b'{"digest"'))


def without(number):
    return b"".join(LINES[: number - 1] + LINES[number:])


def edited(number, **fields):
    line = json.dumps(json.loads(LINES[number - 1]) | fields).encode() + b"\n"
    return b"".join([*LINES[: number - 1], line, *LINES[number:]])


@node
def echo(ctx):
    return ctx.task


async def test_a_thread_moves_to_a_new_deployment(run, client, tenant, tmp_path):
    text = "Zoë\u2028says\r\n你好 🙂 " * 5000
    await run(echo, text, thread_id="a.b c")
    await client.export("a.b c", path := tmp_path / "thread.jsonl")
    assert path.stat().st_mode & 0o077 == 0

    elsewhere = {"tenant": f"{tenant}-new"}
    async with handloom.connect(**elsewhere) as new, handloom.serve(echo, **elsewhere):
        assert await new.import_thread(path) == await new.import_thread(path)
        *copies, _ = await events_of(new, "a.b c")
        assert [e.data for e in copies] == [e.data for e in await events_of(client, "a.b c")]
        await new.run(echo, "More.", thread_id="a.b c")
        assert [m.text for m in (await new.snapshot("a.b c")).messages][1:3] == [text, "More."]
    with pytest.raises(ConflictError, match="exists already"):
        await client.import_thread(path)


async def test_a_file_saved_on_windows_imports_like_a_clean_one(client):
    text = SWARM.decode().replace("Refunded.", "Remboursé\u2028✓")
    crlf = text.replace("\n", "\r\n")
    saved = {
        "clean": text.encode(),
        "notepad": crlf.encode("utf-8-sig"),
        "powershell": crlf.encode("utf-16"),
        "blank lines": crlf.replace("\r\n", "\r\n\r\n").encode(),
        "no last newline": text.rstrip().encode(),
    }
    imported = []
    for name, content in saved.items():
        await client.import_thread(io.BytesIO(content), name)
        imported.append([event.data for event in await events_of(client, name)])
    assert imported == [imported[0]] * len(saved)
    assert (await client.result("notepad")).output == "Remboursé\u2028✓"


LAST = len(LINES)
BAD = [
    (b"", 1, "empty"),
    (b"name,age\n", 1, "not an export's header"),
    (without(1), 1, "not an export's header"),
    (edited(1, format=3), 1, "format 3.*Upgrade"),
    (SWARM[:-20], LAST, "cut short"),
    (without(LAST), LAST, "ends after"),
    (SWARM + LINES[-1], LAST + 1, "promises only"),
    (without(4), 4, "out of order"),
    (b"".join([*LINES[:3], LINES[4], LINES[3], *LINES[5:]]), 4, "out of order"),
    (edited(5, format=3), 5, "format 3.*Upgrade"),
    (edited(5, type="handloom.dreamt"), 5, "dreamt.*Upgrade"),
    (edited(5, thread="other"), 5, "another thread"),
    (edited(5, data=7), 5, "data"),
    (edited(3, run="other"), 3, "cannot follow"),
    (edited(5, type="handloom.erased", data={}), 5, "tombstone"),
    (edited(5, source="x" * 1_000_000), 5, "over 900 KiB"),
    (without(BLOB), BLOB, "no earlier line"),
    (edited(BLOB, body="{}"), BLOB, "digest"),
    (SWARM.replace(b"Refund order", b"Refund \xe9"), 2, "not UTF-8"),
    (SWARM.replace(b'"name":"greeter"', b'"name":"two words"'), 2, "name"),
    (re.sub(rb'"cost":[^,}]+', b'"cost":NaN', SWARM), 5, "cost"),
    (LINES[0] + b"[" * 100_000, 2, "not JSON"),
]


async def test_a_bad_file_is_refused_by_line_with_nothing_written(client, tmp_path):
    for content, line, problem in BAD:
        with pytest.raises(UsageError, match=f"line {line} .*{problem}"):
            await client.import_thread(io.BytesIO(content))
    with pytest.raises(UsageError, match=r"Cannot read .*missing"):
        await client.import_thread(tmp_path / "missing")
    assert await stored_counts(client) == NOTHING


async def test_an_export_that_fails_leaves_the_old_file(client, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (path := folder / "thread.jsonl").write_text("old")
    with pytest.raises(UsageError, match="no thread"):
        await client.export("missing", path)
    assert (list(folder.iterdir()), path.read_text()) == ([path], "old")
    for unwritable in (folder, folder / "no" / "such"):
        with pytest.raises(UsageError, match="Cannot write"):
            await client.export("missing", unwritable)


async def test_a_name_in_any_script_is_imported(client, run, tmp_path):
    await run(handloom.node(name="लेखक")(lambda ctx: "Done."), thread_id="t")
    await client.export("t", tmp_path / "t.jsonl")
    await client.import_thread(tmp_path / "t.jsonl", "copy")
    assert (await client.result("copy")).outputs == {"लेखक": ["Done."]}
