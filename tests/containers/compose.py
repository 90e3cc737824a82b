"""A generated stack, with an override for images built here and for loopback's free ports."""

import asyncio
import json
import re
import secrets
from contextlib import asynccontextmanager

import httpx2
from dotenv import dotenv_values

from handloom.cli.deploy.variables import OF_APP, OF_PLATFORM
from handloom.cli.deploy.writing import complete_secrets
from tests.containers.engine import TOOLS, output
from tests.support.ports import free_ports
from tests.support.servers import until_status


class Compose:
    def __init__(self, engine, folder, scratch, *variants, env=None, platform=None):
        """With `env`, it has those secrets and not new ones. `platform` is the stack it joins."""
        self.engine, self._folder, self._scratch = engine, folder, scratch
        if not env:
            complete_secrets(env := scratch / ".env", [*OF_PLATFORM, *OF_APP], [])
        self._token = dotenv_values(env).get("HANDLOOM_TOKEN")
        self._command = [
            TOOLS / "compose/bin/docker-compose",
            f"--project-name=test-{secrets.token_hex(4)}",
            f"--env-file={env}",
            *(f"--file={folder / name}" for name in ("compose.yaml", *variants)),
        ]
        self.services = json.loads(self("config", "--format=json"))["services"]
        self.services.pop("jaeger", None)
        self.servers = [name for name, each in self.services.items() if "build" not in each]
        wanted = [
            *(f"{server}:{port}" for server in self.servers for port in (4222, 6222, 8222)),
            *set(re.findall(r"port=(\d+)", json.dumps(self.services))),
        ]
        self._platform = platform
        self._ports = dict(platform._ports if platform else {})
        self._ports |= zip(wanted, free_ports(len(wanted)), strict=True)

    def __call__(self, *arguments):
        return output(*self._command, *arguments)

    def port(self, name):
        """Of its probes."""
        if name in self.servers:
            return self._ports[f"{name}:8222"]
        return self._ports[self.services[name]["command"][-1].partition("=")[2]]

    def container(self, name):
        return self("ps", "--all", "--quiet", name).strip()

    async def ready(self, name):
        if name != "provider":
            path = "/healthz" if name in self.servers else "/readyz"
            await until_status(self.port(name), 200, path, seconds=120)

    @asynccontextmanager
    async def up(self, **environment):
        """Yields a client of the gateway. `environment` is added to Handloom's services."""
        lines = ["services:", *([] if self._platform else ["  jaeger: !reset null"])]
        for name, service in self.services.items():
            lines += [f"  {name}:", "    ports: !reset []"]
            override = await asyncio.to_thread(self._override, name, service, environment)
            lines += [f"    {key}: {json.dumps(value)}" for key, value in override.items()]
        (path := self._scratch / "override.yaml").write_text("\n".join(lines))
        self._command.append(f"--file={path}")
        try:
            await asyncio.to_thread(self, "up", "--detach", "--no-build")
            for name in self.services:
                await self.ready(name)
            async with httpx2.AsyncClient(
                base_url=f"http://127.0.0.1:{(self._platform or self).port('gateway')}/v1",
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=120,
                trust_env=False,
            ) as gateway:
                yield gateway
        finally:
            print(self("logs", "--tail=40"))
            await asyncio.to_thread(self, "down", "--volumes", "--timeout=1")

    def _override(self, name, service, environment):
        moved = json.loads(self._moved(json.dumps(service)))
        override = {key: moved[key] for key in ("command", "healthcheck") if key in moved}
        override["network_mode"] = service.get("network_mode", "host")
        if build := service.get("build"):
            dockerfile = self._folder / "Dockerfile"
            override["image"] = self.engine.build(build["context"], dockerfile, **build["args"])
            override["environment"] = moved.get("environment", {}) | environment
        else:
            override["image"], override["environment"] = self.engine.nats, moved["environment"]
            override["command"] += ["--addr=127.0.0.1", f"--port={self._ports[f'{name}:4222']}"]
            override["command"] += [f"--http_port={self.port(name)}"]
            if password := moved["environment"].get("NATS_ROUTE_PASSWORD"):
                listen = f"127.0.0.1:{self._ports[f'{name}:6222']}"
                override["command"] += [f"--cluster=nats://route:{password}@{listen}"]
        return override

    def _moved(self, text):
        text = re.sub(r"nats(-\d)?:\d222", lambda old: f"127.0.0.1:{self._ports[old[0]]}", text)
        text = re.sub(r"(?<=[=:])80\d\d\b", lambda old: str(self._ports[old[0]]), text)
        return text.replace("0.0.0.0", "127.0.0.1")


async def start(gateway, team, task):
    """The path of the run's result."""
    started = (await gateway.post("/runs", json={"team": team, "task": task})).raise_for_status()
    return "/threads/{thread_id}/runs/{run_id}".format(**started.json())
