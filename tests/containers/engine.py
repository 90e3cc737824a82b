"""Docker with the real images, or podman with stand-ins for them that need no registry."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import cache

from handloom.cli.deploy.shared import NATS_IMAGE
from tests.support.servers import NATS_SERVER, ROOT

TOOLS = ROOT / ".tools"

# crun refuses some hosts' cgroup layouts, and podman's own limits may be above the host's.
_PODMAN = """\
[engine]
runtime = "runc"
events_logger = "file"
cgroup_manager = "cgroupfs"
tmp_dir = "{folder}/tmp"
[containers]
log_driver = "k8s-file"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
"""
_STORAGE = """\
[storage]
driver = "overlay"
graphroot = "{folder}/store"
runroot = "{folder}/run"
"""
_BUILDER = """\
FROM localhost/debian
COPY . /wheels
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""
_NATS = """\
FROM scratch
COPY nats-server /nats-server
ENTRYPOINT ["/nats-server"]
"""


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Engine:
    def __init__(self, program, builder, base, nats):
        self.program, self.builder, self.base, self.nats = program, builder, base, nats
        self.build = cache(self._build)

    def __call__(self, *arguments):
        return output(self.program, *arguments)

    def _build(self, context, dockerfile, **arguments):
        """The image's id."""
        arguments = {"BUILDER": self.builder, "BASE": self.base} | arguments
        given = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        offline = ["--pull=never"] if self.program == "podman" else []
        built = self("build", "-q", "--network=host", *offline, *given, "-f", dockerfile, context)
        return built.split()[-1]

    def derive(self, folder, dockerfile, context=None):
        (folder / "Dockerfile").write_text(dockerfile)
        return self._build(context or folder, folder / "Dockerfile")

    def python(self, image, code):
        return self("run", "--rm", "--network=none", "--entrypoint=python", image, "-c", code)


@contextmanager
def docker(_):
    yield Engine("docker", "python:3.11", "python:3.11-slim", NATS_IMAGE)


@contextmanager
def podman(folder):
    """It has a store and a socket of its own, in `folder`."""
    for name, text in {"CONTAINERS_CONF": _PODMAN, "CONTAINERS_STORAGE_CONF": _STORAGE}.items():
        (folder / name).write_text(text.format(folder=folder))
        os.environ[name] = str(folder / name)
    socket = folder / "api.sock"
    os.environ.update(DOCKER_HOST=f"unix://{socket}", TESTCONTAINERS_RYUK_DISABLED="true")
    # The tests run health checks themselves, so podman needs no timers from systemd.
    os.environ["DISABLE_HC_SYSTEMD"] = "true"
    engine = Engine("podman", "localhost/debian", "localhost/debian", None)
    engine("import", TOOLS / "containers/debian.tar", engine.base)
    (scratch := folder / "context").mkdir()
    shutil.copy(NATS_SERVER, scratch)
    engine.nats = engine.derive(scratch, _NATS)
    engine.builder = engine.derive(scratch, _BUILDER, TOOLS / "containers/wheels")
    service = subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{socket}"])
    try:
        while not socket.exists():
            assert service.poll() is None
            time.sleep(0.05)
        yield engine
    finally:
        engine("rm", "--all", "--force", "--time=0")
        service.terminate()
        service.wait()
