"""`run` on a real pseudo-terminal."""

import os
import pty
import select
import subprocess
from contextlib import suppress

import pytest

from tests.cli.files import BANK
from tests.support.processes import HANDLOOM


class Terminal:
    def __init__(self, folder, *arguments):
        self.ours, theirs = pty.openpty()
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
        self.process = subprocess.Popen([*HANDLOOM, *arguments], cwd=folder, env=env, **ends)
        os.close(theirs)
        self.shown, self._seen = b"", 0

    def expect(self, text, then_type=None):
        while (found := self.shown.find(text.encode(), self._seen)) < 0:
            assert select.select([self.ours], [], [], 60)[0], self.shown.decode()
            self.shown += os.read(self.ours, 1 << 16)
        self._seen = found + len(text.encode())
        if then_type:
            os.write(self.ours, then_type.encode())

    def status(self):
        with suppress(OSError):
            while more := os.read(self.ours, 1 << 16):
                self.shown += more
        return self.process.wait()


@pytest.fixture
def terminal(tmp_path):
    opened = []
    yield lambda *arguments: opened.append(Terminal(tmp_path, *arguments)) or opened[-1]
    for each in opened:
        each.process.kill()
        each.process.wait()
        os.close(each.ours)


def test_an_approval_is_asked_inline_and_can_be_edited(processes, terminal):
    screen = terminal("run", processes.write(BANK), "Pay.", "--scripted")
    screen.expect('{"amount":5}')
    screen.expect("Approve?", "\n")
    screen.expect("Type one of those letters")
    screen.expect("Approve?", "e\n")
    for refused in "{oops", "null", "[9]", '{"amount": "many"}', '{"amount": 1}'.ljust(5000):
        screen.expect("as JSON:", f"{refused}\n")
        screen.expect("Approve?", "e\n")
    screen.expect("as JSON:", '{"amount": 9}\n')
    screen.expect("paid 9")
    assert screen.status() == 0
    assert (processes.folder / "ledger").read_text() == "9\n"


def test_a_question_is_asked_inline_or_answered_elsewhere_or_left(processes, terminal, result):
    arguments = "run", processes.write(BANK), "--scripted", "--thread", "t"
    screen = terminal(*arguments, "ask")
    screen.expect("Which account?")
    screen.expect("Your answer:", "\x04")
    screen.expect("handloom resolve t ")
    assert screen.status() == 3

    screen = terminal(*arguments)
    screen.expect("Your answer:")
    processes.run("resolve", "t", result("why", "t")[0]["request"], "Savings")
    screen.expect("no longer open")
    screen.expect("Result: Savings")
    assert screen.status() == 0


def test_text_is_shown_as_it_is_written_and_escapes_stay_text(processes, terminal):
    processes.write(r"""
        from handloom import Agent
        from handloom.testing import Hold, Say
        team = Agent("writer", "gpt-6-luna")
        script = {"writer": Say("early \x1b]0;title\x07 words never come", hold=Hold(after=3))}
    """)
    screen = terminal("run", "team.py", "Go.", "--scripted")
    screen.expect(r"early \x1b]0;title\x07")
    screen.process.send_signal(2)
    screen.expect("cut short")
    screen.expect("cancelled")
    assert screen.status() == 130
    assert b"\x1b]0;" not in screen.shown
    assert b"never" not in screen.shown
