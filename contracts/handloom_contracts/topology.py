"""A team's shape as pure data. It is recorded when a run is requested, and holds names only."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from handloom_contracts.values import Value

OnLimit = Literal["incomplete", "finish"]


class Budget(Value, extra="forbid"):
    """Limits on a team and everything beneath it. A limit that is not set does not apply."""

    model_calls: NonNegativeInt | None = None
    tool_calls: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None
    cost: NonNegativeFloat | None = None
    """US dollars."""
    seconds: Annotated[PositiveFloat, Field(le=1e9)] | None = None
    """A deadline, counted from the team's start."""


class Condition(Value):
    """When a team stops. `any` and `all` combine the conditions in `of`."""

    kind: Literal["mention", "messages", "stop_message", "external", "custom", "any", "all"]
    text: str = ""
    """The phrase of a `mention`, or the helper that judges a `custom` condition."""
    members: tuple[str, ...] = ()
    count: int = 0
    of: tuple["Condition", ...] = ()

    @property
    def leaves(self) -> tuple["Condition", ...]:
        return tuple(leaf for part in self.of for leaf in part.leaves) or (self,)


class StateShape(Value):
    fields: tuple[str, ...]
    reduced: tuple[str, ...] = ()
    """The fields whose writes the `reducer` helper merges."""
    reducer: str | None = None
    checked: bool = False
    """Whether that helper checks every write against the whole state before it counts."""
    generated: tuple[str, ...] = ()
    """The fields whose first value that helper makes, before any member runs."""


class PatternSpec(Value):
    turns_per_round: ClassVar[int] = 1
    """How many turns make one unit of the limit that users set."""
    ends_at_limit: ClassVar[bool] = False
    """With no stop condition, the turn limit is the team's planned end."""
    reviews_members: ClassVar[bool] = False
    """Its model is told of a member that is incomplete, and decides what follows."""
    offers_handoffs: ClassVar[bool] = False
    """Its agents are given a transfer tool for each member that they may hand to."""

    def speakers(self, members: tuple[str, ...]) -> tuple[str, ...]:
        """Who speaks to the user without being named in the team's `speakers`."""
        return ()


class SupervisorSpec(PatternSpec):
    reviews_members: ClassVar = True

    kind: Literal["supervisor"]
    chooser: str
    synthesiser: str | None = None
    private: bool = False

    def speakers(self, members: tuple[str, ...]) -> tuple[str, ...]:
        return (self.synthesiser,) if self.synthesiser else ()


class SwarmSpec(PatternSpec):
    offers_handoffs: ClassVar = True

    kind: Literal["swarm"]
    entry: str


class RoundRobinSpec(PatternSpec):
    ends_at_limit: ClassVar = True

    kind: Literal["round_robin"]


class SelectorSpec(PatternSpec):
    ends_at_limit: ClassVar = True

    kind: Literal["selector"]
    choosers: tuple[str, ...]
    """Asked in order, until one names a speaker."""
    allow_repeat: bool = False


class PlanActReflectSpec(PatternSpec):
    turns_per_round: ClassVar = 2

    kind: Literal["plan_act_reflect"]


class PlanExecuteSpec(PatternSpec):
    reviews_members: ClassVar = True

    kind: Literal["plan_execute"]
    planner: str
    max_plans: int


class Route(Value):
    router: str
    targets: tuple[str, ...]


class GraphSpec(PatternSpec):
    kind: Literal["graph"]
    entry: tuple[str, ...]
    edges: dict[str, tuple[str, ...]] = {}
    routes: dict[str, Route] = {}
    waits_for: dict[str, tuple[str, ...]] = {}
    """For each join, the nodes from which a branch can still reach it."""
    collect_failures: bool = False

    def speakers(self, members: tuple[str, ...]) -> tuple[str, ...]:
        """A lone agent runs as a graph of one node, whose only reply is the output."""
        return members if len(members) == 1 and not self.edges and not self.routes else ()


Pattern = Annotated[
    SupervisorSpec
    | SwarmSpec
    | RoundRobinSpec
    | SelectorSpec
    | PlanActReflectSpec
    | PlanExecuteSpec
    | GraphSpec,
    Field(discriminator="kind"),
]


class NodeSpec(Value):
    kind: Literal["node"]
    name: str
    description: str = ""
    app: str | None = None
    """The app that serves it and all beneath it. By default, that of the team above."""
    remote: bool = False
    """It only names a member of another app, whose shape takes its place when a run starts."""
    described_by_card: bool = False
    """When a run starts, it takes the description that its worker last read from an A2A card."""
    model: str | None = None
    max_turns: int | None = None
    """For an agent, the most replies that its model may give in one step."""
    members: tuple["Spec", ...] = ()
    """The agents and teams that it calls as tools."""

    @cached_property
    def children(self) -> dict[str, "Spec"]:
        return {member.name: member for member in self.members}


class TeamSpec(Value):
    kind: Literal["team"]
    name: str
    description: str = ""
    app: str | None = None
    """The app that serves it and all beneath it. By default, that of the team above."""
    pattern: Pattern
    members: tuple["Spec", ...]
    helpers: tuple["Spec", ...] = ()
    """What it runs beside its members: choosers, routers, reducers and custom stop conditions."""
    handoffs: dict[str, tuple[str, ...]] = {}
    """Whom each member may hand to."""
    max_turns: int
    on_limit: OnLimit | None = None
    """What a limit that cuts the team off means. By default, that depends on its pattern."""
    max_repeats: int | None = None
    concurrency: int = 256
    stop: Condition | None = None
    state: StateShape | None = None
    budget: Budget | None = None
    answer_from: str | None = None
    speakers: tuple[str, ...] = ()
    """The members whose replies the user sees as they are written."""

    @cached_property
    def children(self) -> dict[str, "Spec"]:
        return {child.name: child for child in (*self.members, *self.helpers)}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The members' names, in order. Helpers are not members."""
        return tuple(member.name for member in self.members)


Spec = Annotated[NodeSpec | TeamSpec, Field(discriminator="kind")]


S = TypeVar("S", NodeSpec, TeamSpec)


def rebuilt(spec: S, **changes: Any) -> S:
    """A changed spec. `model_copy` would keep the old one's cached children."""
    return type(spec)(**{name: getattr(spec, name) for name in type(spec).model_fields} | changes)


def walk(spec: Spec) -> Iterator[Spec]:
    """`spec` and everything beneath it."""
    yield spec
    for child in spec.children.values():
        yield from walk(child)
