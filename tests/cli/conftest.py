import json

import pytest


@pytest.fixture
def result(processes):
    """`result("run", ...)` is what that command prints with --json."""

    def result(*arguments, status=0, **options):
        done = processes.run(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return result
