"""What enters an image. `make test-containers` tries the same with a real builder."""

import gzip
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from handloom.cli.deploy import building
from tests.deploy.projects import context, git, write
from tests.history.common import LOGS

EXPORT = (LOGS / "graph.jsonl").read_bytes()
TEAM = "from handloom import Human\nteam = Human('owner')\n"
PROJECT = {
    "team.py": TEAM,
    "helpers/money.py": "",
    "prompts/ask (1) [new].md": "Be kind.",
    "prompts/提示.txt": "",
    "prices.json": "{}",
}
RULES = "\ufeffservice-account.json\r\nlocal_*.py\r\n/scratch/\r\n*.csv\r\n!rates.csv\r\n"


@pytest.fixture
def deploy(command, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)

    def deploy(file="team.py", status=0):
        done = command("deploy", "compose", file, "--source=git+https://127.0.0.1/h.git")
        assert done.exit_code == status, done.output
        return done.output

    return deploy


@pytest.fixture(params=["tracked", "untracked", "no repository", "no git"])
def start(request, monkeypatch):
    """Writes a project, which git knows as well as the parameter says."""

    def start(files):
        write(".", files)
        if request.param in ("tracked", "untracked"):
            git("init")
        if request.param == "tracked":
            git("add", ".")
        if request.param == "no git":
            monkeypatch.setenv("PATH", "")

    return start


@pytest.fixture
def build(tmp_path, tmp_path_factory):
    """Runs the Dockerfile's own steps. Gives the image's files, or the error."""

    def build():
        given, image = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("image")
        write(given, {name: Path(name).read_bytes() for name in context()})
        # A build's process has not loaded the project, as `deploy` has in this one.
        sys.path[:] = [folder for folder in sys.path if not folder.startswith(str(tmp_path))]
        sys.modules.pop("app", None)
        for step in "select", "verify":
            with chdir(given):
                done = CliRunner().invoke(
                    building.main, [step, "./deploy", str(image)], None, {}, False
                )
            if done.exit_code:
                return done.output
        return {path.relative_to(image).as_posix() for path in image.rglob("*") if path.is_file()}

    return build


def test_an_image_holds_the_project_and_nothing_private(deploy, start, build, client, processes):
    assert processes.run("backup", "nightly").returncode == 0
    private = {
        "service-account.json": "{}",
        "helpers/local_settings.py": "",
        "scratch/try.py": "",
        "customers.csv": "",
        "private/keys.py": "",
        "prompts/drafts/old.md": "",
        "thread.txt": EXPORT,
        "thread.ps": EXPORT.decode().encode("utf-16"),
        "thread.z": gzip.compress(EXPORT),
        "data/nats/token": "",
        "data/nats/jetstream/$G/streams/1.blk": "",
        "data/projector/default.db": "",
        "env/pyvenv.cfg": "",
        "env/lib/site-packages/library.py": "",
        ".env": "",
        "tls.key": "",
        "id_deploy": "-----BEGIN OPENSSH PRIVATE KEY-----",
    }
    rules = {".gitignore": RULES, "prompts/.gitignore": "drafts/", "private/.gitignore": "*"}
    start({**PROJECT, **private, **rules, "rates.csv": ""})
    said = deploy()
    assert context() == {*PROJECT, *rules, "rates.csv", "deploy/image.yaml"}
    assert build() == {*PROJECT, "rates.csv"}
    assert "a backup or an export: nightly, thread.ps, thread.txt, thread.z" in said


def test_of_what_is_made_later_only_modules_get_in(deploy, start, build):
    start({**PROJECT, ".gitignore": RULES})
    deploy()
    modules = {"later.py": "", "helpers/new/later.py": ""}
    private = [
        "service-account.json",
        "local_keys.py",
        "scratch/try.py",
        "prompts/t.jsonl",
        "nightly",
    ]
    write(".", modules | dict.fromkeys(private, ""))
    assert context().isdisjoint(private)
    assert build() == {*PROJECT, *modules}


def test_a_build_goes_by_the_rules_and_the_files_as_they_are_then(deploy, start, build):
    start({**PROJECT, "account.json": "{}", "sample.jsonl": ""})
    deploy()
    write(".", {".gitignore": "account.json\nkeys.py", "keys.py": "", "sample.jsonl": EXPORT})
    assert build() == set(PROJECT)


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("import app.local_keys", "app.local_keys"),
        ("from app import local_keys", "app.local_keys"),
        ("from . import local_keys", ".local_keys"),
        ("from .local_keys import KEY", ".local_keys"),
        ("import local_top", "local_top"),
    ],
)
def test_a_build_fails_if_a_new_import_is_missing(deploy, build, statement, name):
    tools = "from . import VERSION\ndef optional():\n    import not_installed\n"
    files = {"app/__init__.py": "VERSION = 1", "app/tools.py": tools}
    write(".", {**files, "app/team.py": f"from . import tools\n{TEAM}", ".gitignore": RULES})
    deploy("app/team.py")
    write(".", {"app/tools.py": f"{tools}    import json, yaml\n"})
    assert build() == {*files, "app/team.py"}
    write(
        ".",
        {"app/tools.py": f"{tools}    {statement}\n", "app/local_keys.py": "", "local_top.py": ""},
    )
    assert f"app/tools.py imports {name}, which the image lacks" in build()


def test_git_has_the_last_word_on_what_is_tracked_and_ignored(deploy, build, monkeypatch):
    write(Path.home(), {".config/git/ignore": "mine*\n"})
    write(".", {".gitignore": "/shop/outer*\n"})
    git("init")
    write(".", {".git/info/exclude": "excluded*\n"})
    write("shop", {**PROJECT, ".gitignore": "*.json", "mine.txt": "", "outer.py": ""})
    monkeypatch.chdir("shop")
    git("add", ".")
    git("add", "--force", "prices.json")
    write(".", {"dump.txt": "", "new.py": "", "excluded.py": ""})
    assert "as git does not track it: dump.txt\n" in deploy()
    write(".", {"mine_2.py": "", "outer_2.py": "", "excluded_2.py": ""})
    assert build() == {*PROJECT, "new.py"}


@pytest.mark.parametrize("rule", ["*", "/work/"])
def test_a_project_that_an_outer_repository_ignores(deploy, build, monkeypatch, rule):
    write(".", {".gitignore": rule})
    git("init")
    write("work/shop", PROJECT)
    monkeypatch.chdir("work/shop")
    deploy()
    write(".", {"later.py": ""})
    assert build() == {*PROJECT, "later.py"}


def test_what_the_team_needs_and_cannot_have_is_named(deploy, monkeypatch):
    write(
        "shop", {"team.py": f"import local_keys\n{TEAM}", "local_keys.py": "", ".gitignore": RULES}
    )
    assert "though the team imports it: shop/local_keys.py" in deploy("shop/team.py")
    shutil.copy("shop/team.py", "shop/local_team.py")
    assert "Move shop/local_team.py elsewhere" in deploy("shop/local_team.py", status=2)

    write("bank", {"__init__.py": "", "rates.py": "", "team.py": f"import bank.rates\n{TEAM}"})
    monkeypatch.chdir("bank")
    assert "in the folder above it" in deploy(status=2)
