"""One seed, from an empty folder to a verdict."""

import json
import logging
import os
import shutil
import traceback
from typing import NamedTuple

import uvloop

from tests.chaos.checker import findings
from tests.chaos.day import live_through
from tests.chaos.evidence import Evidence
from tests.chaos.recovery import recoveries

SHOWN = 12


class Verdict(NamedTuple):
    seed: int
    summary: str
    findings: list
    recoveries: dict

    def __str__(self):
        head = f"Seed {self.seed} {'FAILED' if self.findings else 'passed'}: {self.summary}"
        more = [f"and {len(self.findings) - SHOWN} more"] * (len(self.findings) > SHOWN)
        return "\n  ".join([head, *self.findings[:SHOWN], *more])


def trial(seed, size, folder):
    """It takes over its process's environment and logging."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in list(os.environ):
        if name.startswith(("HANDLOOM_", "NATS_", "OTEL_")) or name.endswith("_API_KEY"):
            del os.environ[name]
    os.environ["no_proxy"] = "127.0.0.1"
    logging.basicConfig(filename=folder / "day.log", format="%(asctime)s %(name)s %(message)s")
    try:
        raw = uvloop.run(live_through(seed, size, folder))
    except Exception:
        return Verdict(seed, f"the day broke off. See {folder}", [traceback.format_exc()], {})
    (folder / "evidence.json").write_text(json.dumps(raw))
    evidence = Evidence(raw)
    found = findings(evidence)
    (folder / "findings.txt").write_text("".join(f"{finding}\n" for finding in found))
    if not found:
        for store in folder.glob("n?/"):
            shutil.rmtree(store)
    return Verdict(seed, evidence.summary(), found, {} if found else recoveries(evidence))
