import re
import shutil
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from dotenv import dotenv_values

from handloom.cli import demo_team
from handloom.cli.deploy.variables import GATEWAY_SETTINGS, PRIVATE_KEY, PUBLIC_KEYS
from tests.support.servers import ROOT

SOURCE = "git+https://127.0.0.1/handloom.git@v1"
TEAM = """
from handloom import Agent, MCPTools, RoundRobin, node

@node
def Check_It(ctx): ...

shop = MCPTools("shop", url="http://127.0.0.1:1/mcp", token_env="SHOP_TOKEN")
nats = Agent("nats", "gpt-6-luna", fallbacks=["claude-sonnet-5-5"], tools=[shop])
local = Agent("local", "llama", base_url="http://127.0.0.1:1/v1")
team = RoundRobin("ring", members=[nats, local, Check_It], max_turns=3)
"""
WORKER = {"HANDLOOM_ANSWER_PUBLIC_KEYS", "HANDLOOM_SECRETS_KEY"}
GATEWAY = {"HANDLOOM_TOKEN", PRIVATE_KEY, PUBLIC_KEYS, *GATEWAY_SETTINGS}
NEEDS = {
    "gateway": ("a2a,http,mcp", GATEWAY),
    "projector": ("", set()),
    "agent-nats": (
        "anthropic,mcp,openai",
        {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "SHOP_TOKEN", *WORKER},
    ),
    "agent-local": ("openai", WORKER),
    "agent-check-it": ("", WORKER),
}


@pytest.fixture
def deploy(command):
    Path("ring.py").write_text(TEAM)

    def deploy(*options, platform="compose", file="ring.py", status=0):
        done = command("deploy", platform, file, "--source", SOURCE, *options)
        assert done.exit_code == status, done.output
        return done.output

    return deploy


def written(folder=Path("deploy")):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".env")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def documents(name):
    return list(yaml.safe_load_all(written()[name]))


def test_the_shipped_stack_is_what_deploy_writes(command):
    """If this fails, run `make deploy`."""
    arguments = re.search(r"DEMO_STACK := (.*)", (ROOT / "Makefile").read_text())[1].split()
    Path(arguments[0]).parent.mkdir(parents=True)
    shutil.copy(demo_team.__file__, arguments[0])
    for platform in "compose", "kubernetes":
        assert command("deploy", platform, *arguments).exit_code == 0
    assert written() == written(ROOT / "deploy")


def test_each_container_gets_its_own_keys_and_sdks(deploy):
    deploy("--drain=60")
    services = documents("compose.yaml")[0]["services"]
    assert services.keys() == {"nats", "jaeger", *NEEDS}
    for name, (extras, secrets) in NEEDS.items():
        service = services[name]
        assert service["build"]["args"] == {"EXTRAS": extras}
        assert set(re.findall(r"\$\{(\w+)", str(service))) == {"NATS_PASSWORD", *secrets}
        assert service["environment"]["HANDLOOM_DRAIN"] == "60"
        assert service["stop_grace_period"] == "70s"
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert published == {"gateway": ["127.0.0.1:8080:8080"], "jaeger": ["127.0.0.1:16686:16686"]}
    assert f'ARG HANDLOOM="{SOURCE}"' in written()["Dockerfile"]


def test_each_pod_gets_its_own_keys_and_image(deploy):
    deploy("--registry=registry.test/me", "--tag=1.2", platform="kubernetes")
    objects = documents("kubernetes/services.yaml")
    pods = {o["metadata"]["name"]: o["spec"]["template"]["spec"] for o in objects[2:]}
    assert pods.keys() == NEEDS.keys()
    for name, (extras, secrets) in NEEDS.items():
        [container] = pods[name]["containers"]
        referenced = {each["name"] for each in container["env"] if "valueFrom" in each}
        assert referenced == {"NATS_PASSWORD", *secrets}
        assert re.fullmatch(r"registry.test/me/.+-ring-[a-z2-]+:1.2", container["image"])
        assert f"EXTRAS={extras} -t {container['image']} ." in written()["kubernetes/images.sh"]
        assert container["args"][-1].endswith(f"={container['readinessProbe']['httpGet']['port']}")
        assert pods[name]["terminationGracePeriodSeconds"] >= 35
    kubernetes_validate.validate(objects[-1], "1.34", strict=True)


async def test_scaling_watches_the_consumers_that_workers_make(deploy, client, processes):
    deploy(platform="kubernetes")
    assert "HANDLOOM_RELEASE" not in str(written())
    deploy("--tag=1.2", platform="kubernetes")
    [container] = documents("kubernetes/services.yaml")[-1]["spec"]["template"]["spec"][
        "containers"
    ]
    [release] = (each["value"] for each in container["env"] if each["name"] == "HANDLOOM_RELEASE")
    await processes.serve("ring.py", "Check_It", HANDLOOM_RELEASE=release)
    [trigger] = documents("kubernetes/scaling.yaml")[-1]["spec"]["triggers"]
    watched = trigger["metadata"]
    stream = watched["stream"].replace("default", client.settings.tenant)
    info = await client.bus.js.api(f"CONSUMER.INFO.{stream}.{watched['consumer']}")
    assert info["num_pending"] == 0


def test_secrets_are_new_private_and_in_no_other_file(deploy):
    shown = deploy() + deploy("--out=other") + deploy(platform="kubernetes")
    values = [*dotenv_values("deploy/.env").values(), *dotenv_values("other/.env").values()]
    secrets = set(filter(None, values))
    assert len(secrets) == 12
    assert not any(secret in shown + str(written()) for secret in secrets)
    assert Path("deploy/.env").stat().st_mode & 0o777 == 0o600


def test_generating_again_keeps_secrets(deploy):
    deploy()
    mine = b"\xef\xbb\xbfNATS_PASSWORD=mine\r\nOPENAI_API_KEY=mine"
    Path("deploy/.env").write_bytes(mine)
    assert "ANTHROPIC_API_KEY, SHOP_TOKEN" in deploy("--force")
    completed = Path("deploy/.env").read_bytes()
    assert completed.startswith(mine + b"\nNATS_ROUTE_PASSWORD=")
    assert completed.count(b"NATS_PASSWORD") == 1
    deploy("--force")
    assert Path("deploy/.env").read_bytes() == completed


def test_generating_again_updates_what_was_not_edited(deploy):
    deploy()
    compose, dockerfile = Path("deploy/compose.yaml"), Path("deploy/Dockerfile")
    compose.write_bytes(b"\xef\xbb\xbf" + compose.read_bytes().replace(b"\n", b"\r\n"))
    dockerfile.write_text(edited := dockerfile.read_text() + "LABEL mine=1\n")

    assert re.search(r"kept +deploy/Dockerfile\n", deploy("--drain=5"))
    assert "15s" in compose.read_text()
    assert dockerfile.read_text() == edited

    assert "left as they are: deploy/Dockerfile." in deploy("--python=3.99", status=1)
    assert dockerfile.read_text() == edited
    assert "python:3.99" in written()["Dockerfile.new"]

    deploy("--python=3.99", "--force")
    assert "python:3.99" in dockerfile.read_text()
    assert "Dockerfile.new" not in written()


def test_a_file_of_the_users_own_is_not_replaced(deploy):
    Path("deploy").mkdir()
    Path("deploy/compose.yaml").write_text("services: {}\n")
    deploy(status=1)
    assert written()["compose.yaml"] == "services: {}\n"


def test_names_stay_text(deploy):
    shutil.copy("ring.py", "my $team.py")
    deploy(file="my $team.py:team")
    [stack] = documents("compose.yaml")
    assert stack["name"] == f"{Path.cwd().name.replace('_', '-')}-my-team"
    command = stack["services"]["agent-local"]["command"]
    assert command[1:3] == ["./my $$team.py:team", "--app=my $$team"]


@pytest.mark.parametrize(
    ("option", "remedy"),
    [
        ("--out=.", "folder of its own"),
        ("--out=../elsewhere", "outside this folder"),
        ("--source=missing.whl", "There is no missing.whl"),
        ("--source=ring.py", "not Handloom's wheel"),
        ("--python=latest", "Write it like 3.13"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(deploy, option, remedy):
    assert remedy in deploy(option, status=2)
    assert not Path("deploy").exists()


def test_names_in_any_script_get_containers_of_their_own(deploy):
    names = ["客服", "账单", "café", "cafè", "सहायक" * 9]
    Path("团队.py").write_text(
        "from handloom import RoundRobin, node\n"
        f"team = RoundRobin('团队', [node(lambda ctx: '', name=name) for name in {names}])"
    )
    deploy(file="团队.py")
    deploy(file="团队.py", platform="kubernetes")
    [stack] = documents("compose.yaml")
    agents = {name: each for name, each in stack["services"].items() if name.startswith("agent-")}
    assert [each["command"][3] for each in agents.values()] == [f"--only={n}" for n in names]
    for label in stack["name"], *agents:
        assert re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", label)
    assert [o["metadata"]["name"] for o in documents("kubernetes/services.yaml")[4:]] == [*agents]

    deploy("--app=银行", file="团队.py")
    bank = documents("compose.yaml")[0]["name"]
    deploy("--app=商店", file="团队.py")
    assert len({stack["name"], bank, documents("compose.yaml")[0]["name"]}) == 3


def test_the_manual_names_the_namespace_that_its_example_gets(command, monkeypatch):
    command("init", "shop")
    monkeypatch.chdir("shop")
    said = command("deploy", "kubernetes", "team.py", "--source", SOURCE).output
    [forward] = re.findall(r"kubectl -n .*", (ROOT / "docs/operating/deploy.md").read_text())
    assert forward in said
    assert forward.split()[2] == documents("kustomization.yaml")[0]["namespace"] == "shop"


def test_a_variant_says_how_to_keep_the_override_file(deploy):
    deploy()
    assert "Add -f compose.override.yaml" in written()["compose.cluster.yaml"]


def test_jaeger_keeps_few_enough_traces_and_is_closed_to_other_namespaces(deploy):
    deploy()
    deploy(platform="kubernetes")
    _, deployment, policy = documents("kubernetes/jaeger.yaml")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["args"] == documents("compose.yaml")[0]["services"]["jaeger"]["command"]
    assert container["args"][0].endswith(".memory.max_traces=5000")
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": {}}]}]
    for each in deployment, policy, documents("kubernetes/nats.yaml")[-1]:
        kubernetes_validate.validate(each, "1.34", strict=True)


def test_two_members_cannot_share_a_container_name(deploy):
    Path("ring.py").write_text(TEAM.replace('Agent("local"', 'Agent("check-it"'))
    assert "both be agent-check-it" in deploy(status=2)
