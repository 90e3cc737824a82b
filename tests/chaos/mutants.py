"""`make chaos-mutants`: switches a safeguard off in a scratch copy, where the checker must fail."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Mutant(NamedTuple):
    file: str
    old: str
    new: str
    caught_by: str
    """The check that must fail."""

    def apply(self, source):
        assert source.count(self.old) == 1, f"{self.file} has changed. Bring its mutant up to date."
        return source.replace(self.old, self.new)


MUTANTS = {
    "compare-and-append": Mutant(
        "bus/log.py", "send(messages, guard)", "send(messages, {})", "order"
    ),
    "effect journal": Mutant(
        "agents/tool_calls.py",
        "await self._env.record(ToolStarted(call=call.key, tool=tool.name))",
        "pass",
        "mail",
    ),
    # With no record of what it holds, a worker neither extends a lease nor answers for one.
    "lease extension": Mutant(
        "bus/queue.py", "leases.held[message.reply] = int(sequence)", "pass", "leases"
    ),
}


def failed_checks(mutant):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copytree(ROOT / "services/handloom", scratch / "handloom")
        file = scratch / "handloom" / mutant.file
        file.write_text(mutant.apply(file.read_text()))
        day = subprocess.run(
            [
                sys.executable,
                "-m",
                "tests.chaos",
                "--seeds=1",
                "--size=workers",
                f"--output={name}",
            ],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": f"{scratch}:{ROOT / 'contracts'}"},
            capture_output=True,
            text=True,
        )
        verdict = scratch / "1/findings.txt"
        assert verdict.exists(), f"The checker gave no verdict.\n{day.stdout}{day.stderr}"
        return Counter(line.partition(":")[0] for line in verdict.read_text().splitlines())


def main():
    missed = False
    for name, mutant in MUTANTS.items():
        failed = failed_checks(mutant)
        missed |= mutant.caught_by not in failed
        verdict = "caught" if mutant.caught_by in failed else "MISSED"
        print(f"Without {name}: {verdict}. Findings by check: {dict(failed)}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
