"""The manual's example, by its commands: a wrong answer, its prompt, a fix and an eval."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from handloom.testing import Call

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "fixing_an_answer"


@pytest.fixture
def bank(monkeypatch):
    """The orders that it has paid back."""
    paid = []

    class Bank(BaseHTTPRequestHandler):
        def do_POST(self):
            paid.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["order"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Paid.")

    with HTTPServer(("127.0.0.1", 0), Bank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("BANK_URL", f"http://127.0.0.1:{server.server_port}")
        yield paid
        server.shutdown()


def obedient(request):
    """A model that does as its instructions say."""
    if not request.results:
        return Call("find_order", {"order": int(request.last.text.split()[-1])})
    if request.last.text == "Paid.":
        return "Refunded."
    order = json.loads(request.last.text)
    if "30 days" in request.system and order["days_old"] > 30:
        return "That order is too old."
    return Call("refund", {"order": order["order"]})


@pytest.mark.slow
async def test_an_eval_shows_the_gain_and_one_regression(client, provider, processes, bank):
    provider.script, desk, rules = obedient, EXAMPLE / "desk.py", EXAMPLE / "rules.py"
    await processes.serve(desk)
    processes.start("projector")
    (threads := processes.folder / "threads").mkdir()
    for order in range(1, 21):
        await client.run("clerk", f"Refund order {order}", thread_id=f"order-{order}")
        await client.export(f"order-{order}", threads / f"{order:02}.jsonl")
    assert bank == list(range(1, 21))
    assert "Refund any order" in processes.run("prompt", "order-15").stdout

    before = processes.run("eval", desk, rules, "--threads", 20, "--save", "before.json")
    assert (before.returncode, "11 of 20 cases passed" in before.stdout) == (1, True)
    assert before.stderr.startswith("These really run: the agents' models, hooks and routing")
    assert "[20/20]" in before.stderr

    against = "eval", desk, threads, rules, "--against", "before.json"
    after = processes.run(*against, POLICY="new")
    assert (after.returncode, "9 improved, and 1 regressed." in after.stdout) == (1, True)
    assert "order-20: follows_policy scored 0." in after.stdout
    same = processes.run(*against, "--json")
    changes = {each["change"] for each in json.loads(same.stdout)["comparison"]["cases"]}
    assert (same.returncode, changes, len(bank)) == (0, {"same"}, 20)
