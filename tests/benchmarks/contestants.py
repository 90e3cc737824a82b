"""Who takes part, and how each is started."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tests.benchmarks import tools
from tests.benchmarks.postgres import postgres, stored_bytes
from tests.benchmarks.processes import driver

RELAYS = ("relay", "long_thread")
GRAPHS = (*RELAYS, "fan_out")


@dataclass(frozen=True)
class Site:
    """A contestant whose servers are up."""

    driver: Callable
    """Starts one more process that does jobs."""
    stored_bytes: Callable[[], int] | None = None
    appends: Callable[[], int] | None = None


@dataclass(frozen=True)
class Peer:
    venv: str
    module: str
    workloads: tuple[str, ...]
    on_postgres: bool = True
    reference: bool = False
    """It keeps nothing, so it is shown but is never the best peer."""
    options: dict = field(default_factory=dict)

    is_one_process = True
    sdk_style = "typed"

    def choose(self, worker: str) -> str:
        """How its supervisor's model names the next worker."""
        return worker

    def install(self) -> None:
        tools.python(self.venv)
        if self.on_postgres:
            tools.postgres()

    @contextmanager
    def start(self, folder: Path, team: str, provider_url: str | None = None) -> Iterator[Site]:
        env = {"OPENAI_BASE_URL": f"{provider_url}/v1", "OPENAI_API_KEY": "unused"}
        python = tools.python(self.venv)
        new_driver = partial(
            driver, python, self.module, folder, env if provider_url else {}, **self.options
        )
        with ExitStack() as stack:
            if self.on_postgres:
                url = stack.enter_context(postgres(folder))
                yield Site(partial(new_driver, database=url), partial(stored_bytes, url))
            else:
                yield Site(new_driver)


PEERS = {
    "dbos": Peer("dbos", "dbos", GRAPHS),
    "langgraph": Peer("langgraph", "langgraph", (*GRAPHS, "model")),
    "langgraph-delta": Peer("langgraph", "langgraph", (*GRAPHS, "model"), options={"delta": True}),
    "lingxigraph": Peer("lingxigraph", "lingxigraph", GRAPHS),
    "openai-agents": Peer("openai-agents", "openai_agents", ("model",), on_postgres=False),
    "langgraph-memory": Peer("langgraph", "langgraph", GRAPHS, on_postgres=False, reference=True),
    "autogen": Peer("autogen", "autogen", RELAYS, on_postgres=False, reference=True),
}
