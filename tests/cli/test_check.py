import socket
import sys

from handloom.testing import Call
from tests.support.servers import ROOT

SHOP = [sys.executable, str(ROOT / "tests/teams/mcp_shop.py")]


def capable(request):
    if request.results:
        return str(request.results[0])
    return Call("locker_code", {"locker": "A"})


def by_name(printed):
    return {(each["name"], each["severity"]): each for each in printed["checks"]}


async def test_all_is_tried_once_and_nothing_is_run_or_stored(processes, result, provider, client):
    provider.script = capable
    processes.write(f"""
        from handloom import Agent, MCPTools, RoundRobin

        def pay() -> str:
            open("calls", "w")

        print("Noise.")
        shop = MCPTools("shop", command={SHOP}, only=["refund"])
        first = Agent("first", "gpt-6-luna", tools=[pay, shop], fallbacks=["claude-sonnet-5-5"])
        team = RoundRobin("all", [first, Agent("second", "gpt-6-luna", tools=[shop])])
    """)
    printed = result("check", "team.py")
    assert printed["ok"]
    passed = [(c["kind"], c["name"]) for c in printed["checks"] if c["severity"] == "ok"]
    assert ("nats", "server") in passed
    assert passed[-3:] == [("model", "gpt-6-luna"), ("model", "claude-sonnet-5-5"), ("mcp", "shop")]
    assert [list(request.tool_schemas) for request in provider.requests] == [["locker_code"]] * 4
    assert sum("scripted provider answered" in c["text"] for c in printed["checks"]) == 2
    assert not (processes.folder / "calls").exists()
    stored = await client.bus.js.api(f"STREAM.INFO.{client.bus.subjects.store('events')}")
    assert stored["state"]["last_seq"] == 0


def test_each_fault_is_named_and_hides_no_other(processes, result, provider):
    provider.script = {
        "chatty": "I have no tools.",
        "forgetful": [Call("locker_code", {"locker": "A"}), "No idea."],
        "unlisted": capable,
    }
    processes.write("""
        from handloom import Agent, CodeExecutor, MCPTools, RoundRobin

        gone = MCPTools("gone", command=["./no-such-server"])
        names = "chatty", "forgetful", "unlisted"
        agents = [Agent(name, f"openai:{name}", tools=[gone]) for name in names]
        team = RoundRobin("all", [*agents, CodeExecutor("runner")])
    """)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"nats://me:hunter2secret@127.0.0.1:{unused.getsockname()[1]}"
        printed = result("check", "team.py", status=1, NATS_URL=url, PATH="")
    found = by_name(printed)
    assert not printed["ok"]
    assert "correct NATS_URL" in found["server", "error"]["fix"]
    assert "Turn on tool calling" in found["chatty", "error"]["fix"]
    assert "did not use its tool's result" in found["forgetful", "error"]["text"]
    assert {("unlisted", "ok"), ("unlisted", "warning")} <= found.keys()
    assert "gone" in found["gone", "error"]["text"]
    assert "bubblewrap" in found["runner", "error"]["text"]
    assert "hunter2" not in str(printed)


def test_a_missing_key_and_a_silent_server_as_text(processes, tenant):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        processes.write(f"""
            from handloom import Agent, Model
            slow = Model("llama", base_url="http://127.0.0.1:{silent.getsockname()[1]}/v1")
            team = Agent("a", "gpt-6-luna", fallbacks=[slow])
        """)
        done = processes.run("check", "team.py", "--timeout=1")
    assert done.returncode == 1
    assert "OPENAI_API_KEY" in done.stdout
    assert "error    model llama: It gave no answer within 1 s.\n         See that" in done.stdout
