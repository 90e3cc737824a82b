"""A team file loads wherever a Python project would keep it."""

import sys

import pytest

from handloom import UsageError
from handloom.teams.loading import load

TEAM = "import handloom\n{}\nteam = handloom.node(name='greet')(lambda ctx: WORD)\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(sys.modules)
    yield write
    for name in sys.modules.keys() - before:
        if name.startswith(("mart", "_team_", "words", "crew")):
            del sys.modules[name]


@pytest.mark.parametrize("root", ["", "src/"])
@pytest.mark.parametrize("marked", [True, False], ids=["package", "namespace"])
@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("crew.py", ".words"),
        ("crew.py", "mart.words"),
        ("crew.py", "words"),
        ("teams/crew.py", "..words"),
        ("teams/crew.py", "mart.words"),
        ("__init__.py", ".words"),
    ],
)
def test_a_file_imports_its_package(project, root, marked, file, module):
    project({f"{root}mart/__init__.py": ""} if marked else {})
    project({f"{root}mart/words.py": "WORD = 'hello'"})
    project({f"{root}mart/{file}": TEAM.format(f"from {module} import WORD")})
    assert load(f"{root}mart/{file}").module.WORD == "hello"


def test_a_file_runs_once_though_its_package_imports_it_and_it_is_loaded_twice(project, capsys):
    project({"mart/__init__.py": "from .crew import team", "mart/crew.py": TEAM.format("print(1)")})
    assert load("mart/crew.py").module is load("mart/crew.py").module
    assert capsys.readouterr().out == "1\n"


@pytest.mark.parametrize("file", ["json.py", "crew.v2.py", "json/crew.py"])
def test_a_name_that_cannot_be_imported_hides_no_other_module(project, file):
    inside = "/" in file
    project({file: TEAM.format("from .words import WORD" if inside else "WORD = 'hello'")})
    project({"json/__init__.py": "", "json/words.py": "WORD = 'hello'"} if inside else {})
    assert load(file).module is load(file).module
    assert (load(file).module.WORD, hasattr(sys.modules["json"], "loads")) == ("hello", True)


def test_two_files_of_one_name_stay_apart(project):
    project({f"{word}/crew.py": TEAM.format(f"WORD = {word!r}") for word in "ab"})
    assert [load(f"{word}/crew.py").module.WORD for word in "aba"] == ["a", "b", "a"]


def test_a_mistake_names_its_line_and_can_be_mended(project):
    project({"mart/__init__.py": "", "mart/crew.py": TEAM.format("from .words import WORD")})
    with pytest.raises(UsageError, match=r"crew\.py, line 2: ModuleNotFoundError"):
        load("mart/crew.py")
    project({"mart/words.py": "WORD = 'hello'"})
    assert load("mart/crew.py").team() == "greet"
