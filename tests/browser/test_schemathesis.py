"""Requests generated from /openapi.json, valid and not. None may get a 5xx."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from handloom import Human
from handloom.projector import projecting
from tests.gateway.hosting import TOKEN
from tests.gateway.teams import echo

# Most requests name things that exist, so that they get past the 404s.
CONFIG = """
[dictionaries.threads]
values = ["done", "asks"]
[dictionaries.teams]
values = ["echo"]

[parameters]
"path.thread_id" = {{ dictionary = "threads", probability = 0.7 }}
"path.run_id" = "run"
"path.request_id" = "{request}"
"body.team" = {{ dictionary = "teams", probability = 0.8 }}
"body.model" = {{ dictionary = "teams", probability = 0.8 }}
"""


@pytest.mark.timeout(600)
async def test_finds_no_server_error(gateway, client, run, tmp_path, caplog):
    async def fuzz(*selection, request="none"):
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(request=request))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{gateway}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {TOKEN}", "--seed=1", "--max-examples=40"]
        command += ["--checks=not_a_server_error,response_schema_conformance"]
        command += ["--phases=coverage,fuzzing", "--suppress-health-check=all", *selection]
        ended = await asyncio.to_thread(
            subprocess.run, command, cwd=tmp_path, capture_output=True, text=True
        )
        print(ended.stdout)
        assert ended.returncode == 0, ended.stderr

    # A thread's streams end only if they are refused, so they are tried while there are no threads.
    await fuzz("--include-operation-id-regex=^stream_(thread|transcript)$")
    await run(echo, thread_id="done", request_id="run")
    [request] = (await run(Human("person"), thread_id="asks")).requests
    async with projecting(client.bus):
        await fuzz(
            "--exclude-operation-id-regex=^(stream_thread|stream_transcript|erase)$",
            request=request.id,
        )
        await fuzz("--include-operation-id=erase")
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
