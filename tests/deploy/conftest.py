import sys

import pytest
from click.testing import CliRunner

from handloom.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `handloom` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
