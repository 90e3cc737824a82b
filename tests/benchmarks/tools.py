"""Installs the peers and Postgres under `.tools`, on first use."""

import shutil
import subprocess
import venv
from pathlib import Path

from tests.benchmarks.processes import ROOT

POSTGRES_VERSION = "18.6"
REQUIREMENTS = Path(__file__).with_name("requirements")
_TOOLS = ROOT / ".tools"


def python(name: str) -> Path:
    """The Python of a venv that holds exactly `requirements/<name>.txt`."""
    folder, pins = _TOOLS / name, REQUIREMENTS / f"{name}.txt"
    installed = folder / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {name}", flush=True)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "--no-deps", "-r", pins], check=True)
        shutil.copy(pins, installed)
    return folder / "bin/python"


def postgres() -> Path:
    """The folder of Postgres's programs."""
    folder = _TOOLS / f"postgres-{POSTGRES_VERSION}"
    if not (folder / "bin/postgres").exists():
        if not shutil.which("micromamba"):
            raise SystemExit("The peers' Postgres is installed by micromamba. Put that on PATH.")
        print("Installing Postgres", flush=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", folder, f"postgresql={POSTGRES_VERSION}"], check=True)
    return folder / "bin"
