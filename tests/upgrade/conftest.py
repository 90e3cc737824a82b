import io
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "22f5685"
"""The commit of 0.1.0."""


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A folder with the source and the docs of 0.1.0."""
    root = Path(__file__).parents[2]
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=root, capture_output=True).returncode:
        pytest.skip(f"This copy's history lacks commit {RELEASE}. Run `git fetch --unshallow`.")
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=root)
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder
