"""A platform and the three example projects: four stacks, each built from its own folder."""

import json
import secrets
import shutil
from contextlib import AsyncExitStack

import pytest
from dotenv import dotenv_values

from handloom.cli.deploy.variables import PRIVATE_KEY
from tests.containers.compose import Compose
from tests.containers.engine import output
from tests.remotes.support_desk import EXAMPLE, PROJECTS, SIGN_IN, converse, script
from tests.support.processes import HANDLOOM

pytestmark = pytest.mark.timeout(1800)

_SEARCH = """
import json, pathlib
from importlib.metadata import distributions
files = [p for top in ("/project", "/venv", "/data") for p in pathlib.Path(top).rglob("*")]
contents = (path.read_bytes() for path in files if path.is_file())
found = {{text for content in contents for text in {texts} if text.encode() in content}}
print(json.dumps([sorted(found), {{each.name: each.version for each in distributions()}}]))
"""


def heading(project):
    """A line that only this project's source has."""
    return (EXAMPLE / project / "team.py").read_text().splitlines()[0]


async def test_three_projects_join_one_platform_and_hold_nothing_of_each_other(
    engine, shop, provider, tmp_path
):
    [wheel] = shop.glob("*.whl")
    deploy = *HANDLOOM, "deploy", "compose", "--platform=acme", "--source", wheel
    # As in one repository, the platform's build has every project beneath it.
    top = shutil.copytree(EXAMPLE, tmp_path / "desk", ignore=shutil.ignore_patterns(".*"))
    output(*deploy, cwd=top)
    with (top / "deploy/.env").open("a") as env:
        env.writelines(f"{name}={value}\n" for name, value in SIGN_IN.items())
    platform = Compose(engine, top / "deploy", tmp_path, env=top / "deploy/.env")
    stacks, owned = {"platform": platform}, {}
    owned["platform"] = {
        dotenv_values(top / "deploy/.env")[n] for n in (PRIVATE_KEY, "HANDLOOM_TOKEN")
    }
    for name in PROJECTS:
        output(*deploy, "team.py", cwd=top / name)
        env, key = top / name / "deploy/.env", f"sk-{secrets.token_hex(16)}"
        own = env.read_text().replace(f"{name.upper()}_API_KEY=", f"{name.upper()}_API_KEY={key}")
        env.write_text(own + (top / "deploy/join.env").read_text())
        owned[name] = {key, dotenv_values(env)["HANDLOOM_SECRETS_KEY"]}
        (scratch := tmp_path / name).mkdir()
        stacks[name] = Compose(engine, env.parent, scratch, env=env, platform=platform)
    private = {value for values in owned.values() for value in values}
    search = _SEARCH.format(texts=[*private, *map(heading, PROJECTS)])
    provider.script = script()

    async with AsyncExitStack() as running:
        gateway = await running.enter_async_context(platform.up(OTEL_SDK_DISABLED="true"))
        for name in PROJECTS:
            up = stacks[name].up(**provider.env, OTEL_SDK_DISABLED="true")
            await running.enter_async_context(up)
        await converse(gateway)

        versions = {}
        for name, stack in stacks.items():
            for service in stack.services.keys() - stack.servers:
                [container] = json.loads(engine("inspect", stack.container(service)))
                given = {value for value in private if value in str(container["Config"]["Env"])}
                assert given == (set() if service == "projector" else owned[name])
                found, packages = json.loads(engine.python(container["Image"], search))
                assert found == ([heading(name)] if name in PROJECTS else [])
                assert not any(value in engine("inspect", container["Image"]) for value in private)
                versions[name] = packages.get("tenacity")
    assert [versions[name] for name in PROJECTS] == [None, "8.2.3", "9.1.4"]
