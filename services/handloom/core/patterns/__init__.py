"""One module per pattern. Each has a `Rule`, which gives a team's next move and its drawing."""

from handloom.core.patterns import (
    graph,
    plan_act_reflect,
    plan_execute,
    round_robin,
    selector,
    supervisor,
    swarm,
)
from handloom.core.patterns.moves import Rule

RULES: dict[str, Rule] = {
    "graph": graph.RULE,
    "plan_act_reflect": plan_act_reflect.RULE,
    "plan_execute": plan_execute.RULE,
    "round_robin": round_robin.RULE,
    "selector": selector.RULE,
    "supervisor": supervisor.RULE,
    "swarm": swarm.RULE,
}
