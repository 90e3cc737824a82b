"""One budget for a team and all beneath it. A call is charged before it starts."""

from handloom.core.run import Run
from handloom.core.tasks import Spent
from handloom_contracts.facts import Delegated, Fact, ModelStarted, Reported, ToolStarted
from handloom_contracts.messages import Usage


def price_of(fact: Fact) -> Spent | None:
    """What announcing this call reserves, or what a function reports that it has used."""
    if isinstance(fact, ModelStarted):
        reserve = fact.reserve or Usage()
        return Spent(model_calls=1, tokens=reserve.tokens, cost=reserve.cost)
    if isinstance(fact, Reported) and (used := fact.usage):
        return Spent(model_calls=used.model_calls, tokens=used.tokens, cost=used.cost)
    return Spent(tool_calls=1) if isinstance(fact, ToolStarted | Delegated) else None


def correction(call: ModelStarted, usage: Usage) -> Spent:
    """Replaces a reservation with what was used. What is unknown stays reserved."""
    if usage.unpriced_calls and not usage.tokens:
        return Spent()
    reserve = call.reserve or Usage()
    cost = 0.0 if usage.unpriced_calls else usage.cost - reserve.cost
    return Spent(tokens=usage.tokens - reserve.tokens, cost=cost)


def _sum(one: Spent, other: Spent) -> Spent:
    return Spent._make(a + b for a, b in zip(one, other, strict=True))


def charge(run: Run, path: str, amount: Spent) -> Run:
    for team in list(run.teams_above(path)):
        if team.spec.budget:
            run = run.put(team._replace(spent=_sum(team.spent, amount)))
    return run


def limits(run: Run, path: str) -> set[str]:
    """The names of the limits that apply to a task."""
    budgets = (team.spec.budget for team in run.teams_above(path))
    return {name for budget in budgets if budget for name, limit in budget if limit is not None}


def overrun(run: Run, path: str, amount: Spent | None = None) -> tuple[str, str] | None:
    """The reason and detail, if `amount` does not fit in some budget above the task.

    With no amount, if a budget is overspent already, which only reported usage can bring about.
    """
    for team in run.teams_above(path):
        if not team.spec.budget:
            continue
        for name, spent, more in zip(Spent._fields, team.spent, amount or Spent(), strict=True):
            limit = getattr(team.spec.budget, name)
            if (more or not amount) and limit is not None and spent + more > limit:
                return f"budget_{name}", (
                    f"Team {team.spec.name!r} has used or reserved {spent:g} of its {limit:g} "
                    f"{name}, and the next call may need {more:g}. "
                    f"Retry with a larger budget for team {team.spec.name!r}."
                )
    return None
