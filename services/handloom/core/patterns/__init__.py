"""One module per pattern. Each looks at a team between two waves, and returns its next move."""

from collections.abc import Callable
from typing import Any

from handloom.core.patterns import (
    graph,
    plan_act_reflect,
    plan_execute,
    round_robin,
    selector,
    supervisor,
    swarm,
)
from handloom.core.patterns.moves import Move
from handloom.core.tasks import TeamTask

PATTERNS: dict[str, Callable[[Any, TeamTask], Move]] = {
    "graph": graph.move,
    "plan_act_reflect": plan_act_reflect.move,
    "plan_execute": plan_execute.move,
    "round_robin": round_robin.move,
    "selector": selector.move,
    "supervisor": supervisor.move,
    "swarm": swarm.move,
}
