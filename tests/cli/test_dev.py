from tests.deploy.projects import write
from tests.support.waiting import until

TEAM = """
from handloom import node
from ..words import WORD

team = node(lambda ctx: WORD, name="客服")
"""


async def test_a_team_in_a_package_reloads_when_another_part_of_it_changes(processes, result):
    package = {"shop/__init__.py": "", "shop/teams/__init__.py": "", "shop/teams/desk.py": TEAM}
    write(processes.folder, {**package, "shop/words.py": "WORD = 'old'"})
    dev = processes.start("dev", "shop/teams/desk.py", "--port=0")
    await until(lambda: "Ready: 客服" in dev.log.read_text())
    write(processes.folder, {"shop/words.py": "WORD = 'new'"})
    await until(lambda: "Reloaded" in dev.log.read_text())
    assert result("submit", "客服", "Hello.")["output"] == "new"
