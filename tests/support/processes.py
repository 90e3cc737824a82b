import os
import subprocess
import sys
import textwrap

from tests.support.waiting import until

HANDLOOM = [sys.executable, "-m", "handloom"]


class Processes:
    """Runs commands in `folder`, with this process's environment."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
        for process in self.started:
            process.wait()
            print(f"--- {process.args[3:]}\n{process.log.read_text()}")

    def write(self, source, name="team.py"):
        path = self.folder / name
        path.write_text(textwrap.dedent(source))
        return path

    def start(self, *arguments, program=HANDLOOM, **environment):
        """Its output is in the file `process.log`."""
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*program, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        process.log = log
        self.started.append(process)
        return process

    async def serve(self, file, *only, **environment):
        """A worker that is ready for work."""
        process = self.start("serve", file, *(f"--only={name}" for name in only), **environment)

        def ready():
            assert process.poll() is None, process.log.read_text()
            return "Serving" in process.log.read_text()

        await until(ready)
        return process

    def run(self, *arguments, input="", **environment):
        return subprocess.run(
            [*HANDLOOM, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=100,
        )
