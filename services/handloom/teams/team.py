"""What every team has: members, limits, a stop condition, a budget and state."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict, get_args

from handloom.core.teams.splicing import MAX_DEPTH
from handloom.errors import UsageError
from handloom.teams.control_tools import Scope
from handloom.teams.helpers import Judge, Reducer
from handloom.teams.member import Member, name_of
from handloom.teams.state import StateType
from handloom.teams.stop import Stop, as_stop
from handloom.user_code.context import Context
from handloom.user_code.options import Generated, checked_choice, checked_count
from handloom_contracts.topology import Budget, OnLimit, Pattern, StateShape, TeamSpec

Target = Member | str


class TeamOptions(TypedDict, total=False):
    """What any team takes."""

    description: str
    """What a chooser reads when this team is a member."""
    stop: Stop | Callable[[Context], object] | None
    state: type | None
    budget: Budget | None
    concurrency: int
    """How many of its tasks run at once. 256 by default."""
    max_repeats: int | None
    """How often a cycle may give the same output before it is stopped. 3 by default."""
    on_limit: OnLimit
    """With "finish", reaching the turn limit or the loop check completes the team."""
    speakers: Sequence[Member | str]
    """In the outermost team, the members whose replies the user sees as they are written."""
    answer_from: Member | str | None
    """The member whose last reply is the output. By default, whoever answered last."""


class Team(Member):
    def __init__(
        self, name: str, members: Sequence[Member], max_turns: int, options: TeamOptions
    ) -> None:
        super().__init__(name, options.get("description", ""))
        if unknown := options.keys() - TeamOptions.__annotations__.keys():
            raise UsageError(f"{type(self).__name__} {name!r} takes no option {min(unknown)!r}.")
        self.members = by_name(name, members)
        self.helpers: list[Member] = []
        waits = list(self.members.values())
        for wait in waits:
            if isinstance(other := wait.on_timeout, Member) and other not in self.children():
                self._take_in(other)
                waits.append(other)
        self.max_turns = checked_count(name, "its turn limit", max_turns)
        self._budget = options.get("budget")
        if not isinstance(self._budget, Budget | None):
            raise UsageError(f"The budget of {name!r} must be a Budget(...).")
        self._concurrency = checked_count(name, "concurrency", options.get("concurrency", 256))
        repeats = options.get("max_repeats", 3)
        self._max_repeats = (
            None if repeats is None else checked_count(name, "max_repeats", repeats, 2)
        )
        self._on_limit = checked_choice(
            name, "on_limit", options.get("on_limit"), (None, *get_args(OnLimit))
        )
        answer_from = options.get("answer_from")
        self._answer_from = self.member(answer_from, "answer_from") if answer_from else None

        speakers = listed(options.get("speakers", ()))
        self._speakers = tuple(self.member(each, "speakers") for each in speakers)

        self._stop = None
        if stop := options.get("stop"):
            stop = as_stop(stop)
            judges = [Judge(self.own(f"stop{n}"), f) for n, f in enumerate(stop.functions, 1)]
            self.helpers += judges
            self._stop = stop.condition([judge.name for judge in judges])
            for member in (member for leaf in self._stop.leaves for member in leaf.members):
                self.member(member, "its stop condition")

        self.state_type = StateType(name, state) if (state := options.get("state")) else None
        if (typed := self.state_type) and (typed.reducers or typed.checked or typed.generated):
            self.helpers.append(Reducer(self.own("reducer"), self.state_type))
        if _depth(self) > MAX_DEPTH:
            raise UsageError(f"{name!r} nests more than {MAX_DEPTH} deep. Flatten it.")

    @abstractmethod
    def pattern(self) -> Pattern: ...

    def handoffs(self) -> dict[str, tuple[str, ...]]:
        """Whom each member may hand to."""
        return {}

    def _take_in(self, member: Member) -> None:
        """Adds what runs only after a wait has timed out, and so takes no ordinary turn."""
        self.helpers.append(member)

    def state_shape(self) -> StateShape | None:
        if not (state := self.state_type):
            return None
        return StateShape(
            fields=tuple(state.adapters),
            reduced=tuple(state.reducers),
            reducer=next((each.name for each in self.helpers if isinstance(each, Reducer)), None),
            checked=state.checked,
            generated=state.generated,
        )

    def own(self, role: str) -> Generated:
        return Generated(f"{self.name}:{role}")

    def member(self, member: Member | str, where: str) -> str:
        """The name, if it is a member's."""
        if not isinstance(name := name_of(member), str) or name not in self.members:
            raise UsageError(
                f"In {self.name!r}, {where} names {name!r}, which is not a member. "
                f"Its members are: {', '.join(self.members)}."
            )
        return name

    def children(self) -> Sequence[Member]:
        return [*self.members.values(), *self.helpers]

    def hands_to(self, scope: Scope) -> list[str]:
        leaving = (target for m in self.members.values() for target in m.hands_to("parent"))
        return list(leaving) if scope == "team" else []

    def spec(self) -> TeamSpec:
        handoffs = dict(self.handoffs())
        for wait in self.children():
            if other := wait.on_timeout:
                target = (
                    other.name if isinstance(other, Member) else self.member(other, "on_timeout")
                )
                handoffs[wait.name] = (target,)
        for name, member in self.members.items():
            if barred := [t for t in member.hands_to("team") if t not in handoffs.get(name, ())]:
                raise UsageError(
                    f"{name!r} has a handoff to {barred[0]!r}, which {self.name!r} does not allow. "
                    "Handoffs go between the nodes of a Graph, or the members of a Swarm."
                )
        return TeamSpec(
            kind="team",
            name=self.name,
            description=self.description,
            pattern=self.pattern(),
            members=tuple(member.spec() for member in self.members.values()),
            helpers=tuple(helper.spec() for helper in self.helpers),
            handoffs=handoffs,
            max_turns=self.max_turns,
            on_limit=self._on_limit,
            max_repeats=self._max_repeats,
            concurrency=self._concurrency,
            stop=self._stop,
            state=self.state_shape(),
            budget=self._budget,
            answer_from=self._answer_from,
            speakers=self._speakers,
        )


def by_name(team: str, members: Sequence[Member]) -> dict[str, Member]:
    if not isinstance(members, list | tuple) or not members:
        raise UsageError(f"Team {team!r} has no members. Give it a list of at least one.")
    named: dict[str, Member] = {}
    for member in members:
        if not isinstance(member, Member):
            raise UsageError(
                f"In {team!r}, {getattr(member, '__name__', member)!r} cannot be a member. "
                "Give an Agent, a team, or a function decorated with @node."
            )
        if member.name in named:
            raise UsageError(f"Team {team!r} has two members named {member.name!r}. Rename one.")
        named[member.name] = member
    return named


def listed(targets: Target | Iterable[Target]) -> list[Target]:
    is_one = isinstance(targets, str) or not isinstance(targets, Iterable)
    return [targets] if is_one else list(targets)  # type: ignore[arg-type, list-item]


def _depth(member: Member) -> int:
    """A team is one level, and so is an agent that calls members as tools."""
    return max((1 + _depth(child) for child in member.children()), default=0)
