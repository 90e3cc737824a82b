import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.containers import engine as engines
from tests.containers.bank import Bank
from tests.containers.engine import output
from tests.support.processes import HANDLOOM
from tests.support.servers import ROOT


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    with getattr(engines, os.environ["ENGINE"])(tmp_path_factory.mktemp("engine")) as engine:
        yield engine


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The deploy folder of a user's project, which takes Handloom from a wheel."""
    wheels, project = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("shop")
    pip = sys.executable, "-m", "pip"
    output(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", wheels, ROOT)
    shutil.copy(Path(__file__).with_name("shop.py"), project)
    (project / ".env").write_text("OTHER_API_KEY=for-no-container\n")
    [wheel] = wheels.iterdir()
    output(*HANDLOOM, "deploy", "compose", "shop.py", "--source", wheel, cwd=project)
    return project / "deploy"


@pytest.fixture
async def bank():
    async with Bank() as bank:
        yield bank
