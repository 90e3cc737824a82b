"""A platform and the projects that join it, each written by a command of its own."""

import re
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from dotenv import dotenv_values

from handloom.cli.deploy.requirements import from_pyproject
from handloom.cli.deploy.variables import GATEWAY_SETTINGS, PRIVATE_KEY, PUBLIC_KEYS
from handloom.errors import UsageError
from handloom.settings import Settings
from handloom.signing import is_valid, sign
from tests.deploy.projects import context, write

TEAM = """
from handloom import Agent, Remote, Swarm
HANDLOOM_APP = "desk"
team = Swarm("support", [Agent("triage", "gpt-6-luna"), Remote("billing")])
"""


@pytest.fixture
def deploy(command):
    Path("desk_team.py").write_text(TEAM)

    def deploy(*arguments, status=0):
        done = command("deploy", *arguments, "--source", "git+https://127.0.0.1/handloom.git")
        assert done.exit_code == status, done.output
        return done.output

    return deploy


def documents(name):
    return list(yaml.safe_load_all(Path("deploy", name).read_text()))


def test_a_platform_has_no_agent_and_its_images_no_source(deploy):
    deploy("compose", "--platform=acme")

    [stack] = documents("compose.yaml")
    assert (stack["name"], *stack["services"]) == ("acme", "nats", "jaeger", "gateway", "projector")
    assert not context()
    own, shared = dotenv_values("deploy/.env"), dotenv_values("deploy/join.env")
    assert shared == {name: own[name] for name in ("NATS_PASSWORD", PUBLIC_KEYS)}
    assert is_valid([shared[PUBLIC_KEYS]], b"yes", sign(own[PRIVATE_KEY], b"yes"))
    assert Path("deploy/join.env").stat().st_mode & 0o777 == 0o600


def test_a_project_that_joins_has_only_its_own_agents_and_keys(deploy):
    assert "join.env to deploy/.env" in deploy("compose", "desk_team.py", "--platform=acme")

    [stack] = documents("compose.yaml")
    assert (stack["name"], *stack["services"]) == ("desk", "agent-triage")
    assert stack["networks"] == {"default": {"name": "acme_default", "external": True}}
    assert list(dotenv_values("deploy/.env")) == ["HANDLOOM_SECRETS_KEY", "OPENAI_API_KEY"]
    assert not Path("deploy/nats.conf").exists()


def test_pods_that_join_reach_the_platforms_namespace(deploy):
    deploy("kubernetes", "--platform=acme", "--out=deploy/platform")
    deploy("kubernetes", "desk_team.py", "--platform=acme")

    namespace, agent = documents("kubernetes/services.yaml")
    [container] = agent["spec"]["template"]["spec"]["containers"]
    values = {each["name"]: each.get("value") for each in container["env"]}
    assert values["NATS_URL"].startswith("nats://nats-0.nats.acme.svc:4222,")
    assert values["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://jaeger.acme.svc:4318"
    policy = documents("platform/kubernetes/jaeger.yaml")[-1]
    [sender] = policy["spec"]["ingress"][1]["from"]
    assert sender["namespaceSelector"]["matchLabels"] == namespace["metadata"]["labels"]
    assert documents("kustomization.yaml")[0]["resources"] == ["kubernetes/services.yaml"]
    for each in namespace, agent, policy, documents("platform/kubernetes/services.yaml")[2]:
        kubernetes_validate.validate(each, "1.34", strict=True)


def test_a_remote_with_a_url_gets_its_sdk_and_its_token_alone(deploy):
    remote = 'Remote("tech", url="http://127.0.0.1:1", token_env="TECH_TOKEN")'
    Path("desk_team.py").write_text(TEAM.replace('Remote("billing")', remote))
    deploy("compose", "desk_team.py")

    services = documents("compose.yaml")[0]["services"]
    assert services["agent-tech"]["build"]["args"] == {"EXTRAS": "a2a"}
    assert [name for name, each in services.items() if "TECH_TOKEN" in str(each)] == ["agent-tech"]


def test_mistakes_are_named(deploy):
    assert "Give a team file, or --platform" in deploy("compose", status=2)
    assert "both be desk" in deploy("compose", "desk_team.py", "--platform=desk", status=2)
    deploy("compose", "desk_team.py")
    assert "a platform of its own" in deploy("compose", "desk_team.py", "--platform=acme")
    env = Path("deploy/.env")
    env.write_text(re.sub(f"{PRIVATE_KEY}=.*\n", "", env.read_text()))
    assert "would trust no answer" in deploy("compose", "desk_team.py", status=2)


def test_every_variable_that_is_passed_on_is_a_setting():
    assert set(GATEWAY_SETTINGS) <= {field.alias for field in Settings.model_fields.values()}


def test_dependencies_come_from_pyproject_unless_there_is_a_lock(tmp_path):
    listed = '["Handloom[server] @ git+https://127.0.0.1/h.git", "handloom-extras>=2", "rich"]'
    write(tmp_path, {"pyproject.toml": f"\ufeff[project]\r\ndependencies = {listed}\r\n"})
    assert from_pyproject(tmp_path) == ["handloom-extras>=2", "rich"]
    write(tmp_path, {"requirements.txt": "rich==15.0.0"})
    assert from_pyproject(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[project", "Correct pyproject.toml"),
        ('[project]\ndynamic = ["dependencies"]', "lists no dependencies"),
        ('[tool.poetry.dependencies]\nrich = "*"', "lists no dependencies"),
        ('[project]\ndependencies = ["our_lib"]\n[tool.uv.sources]\nour-lib = {}', "gets our-lib"),
    ],
)
def test_dependencies_that_pip_would_get_wrong_are_refused(tmp_path, text, said):
    write(tmp_path, {"pyproject.toml": text})
    with pytest.raises(UsageError, match=said):
        from_pyproject(tmp_path)
