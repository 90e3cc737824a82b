import socket
import sys

import pytest

from handloom import CodeExecutor, RoundRobin, Sandbox, node

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap needs Linux")


def pair(**limits):
    coder = node(name="coder")(lambda ctx: f"Try this.\n```python\n{ctx.task}\n```")
    executor = CodeExecutor("executor", sandbox=Sandbox(**limits))
    return RoundRobin("pair", [coder, executor], max_turns=2)


async def test_code_has_none_of_the_workers_environment_files_or_network(
    run, tmp_path, monkeypatch
):
    monkeypatch.setenv("WORKER_SECRET", "hidden")
    (file := tmp_path / "secret").write_text("hidden")
    team = pair()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for code, error in [
            ("import os; print(os.environ['WORKER_SECRET'])", "KeyError"),
            (f"print(open({str(file)!r}).read())", "FileNotFoundError"),
            (f"import socket; socket.create_connection({listener.getsockname()})", "Refused"),
        ]:
            output = (await run(team, code)).output
            assert output.startswith("Exit code: 1\n")
            assert error in output
    assert (await run(team, "print(6 * 7)")).output == "Exit code: 0\nOutput:\n42\n"


@pytest.mark.parametrize(
    ("code", "limits", "limit"),
    [
        ("while True: pass", {"timeout": 0.5}, "time"),
        ("while True: print('x' * 99)", {}, "output"),
    ],
)
async def test_endless_code_ends_with_a_clear_result(run, code, limits, limit):
    result = await run(pair(**limits), code)
    assert result.status == "completed"
    assert f"stopped at the limit on {limit}" in result.output.splitlines()[0]


async def test_a_message_with_no_code_is_told_so(run):
    assert "no code to run" in (await run(CodeExecutor("executor"), "Hello.")).output
