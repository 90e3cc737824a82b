"""What an event can say: the `data` of each event type.

A type's name is given once, in its class line, and never changes. Facts fall into four groups:
inputs from outside, the progress that `decide` owes, a step's journal, and a task's outcome.
"""

from typing import Annotated, Any, ClassVar, Final, Literal

from pydantic import Field, JsonValue

from handloom_contracts.messages import Message, Usage
from handloom_contracts.prompts import PromptParts, PromptReference
from handloom_contracts.topology import Budget, StateShape, TeamSpec
from handloom_contracts.values import Bulky, Value

Status = Literal["completed", "incomplete", "failed", "cancelled"]
IfBusy = Literal["queue", "reject", "interrupt", "steer"]
Decision = Literal["approve", "reply", "reject"]
RequestKind = Literal["approval", "question", "outcome_unknown"]

USER: Final = "user"
"""The person whom a thread serves."""
STAFF: Final = "staff"
"""Those who run the service."""
AUDIENCES = (STAFF, USER)

Seconds = Annotated[float, Field(ge=0, le=1e9)]

FACTS: dict[str, type["Fact"]] = {}


class Order(Value):
    """Work for one member of a team."""

    member: str
    source: int | None = None
    """The number of the earlier task in this team whose outcome holds the brief."""
    item: int | None = None
    """Which element of that brief's `data`, when it holds the inputs of many tasks."""
    private: bool = False
    """The member sees its brief and not the conversation."""
    optional: bool = False
    """A failure is collected instead of failing the team."""


class Assignment(Order):
    """An order given as a task. If the task is already open, it is resumed."""

    task: str
    call: str | None = None
    """The tool call that the task answers, when an agent called the member as a tool."""


class Update(Bulky):
    """A change to a team's shared state."""

    bulk: ClassVar = frozenset({"values"})

    fields: dict[str, Literal["set", "extend", "merge"]]
    values: dict[str, JsonValue] = {}


class Fact(Value):
    type: ClassVar[str]

    next: Assignment | None = None
    """The node that acts next. An event that has this is that node's work item."""

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            cls.type = name
            FACTS[name] = cls


class Input(Fact):
    """Comes from outside. It is addressed to all workers, and one appends what follows."""


class RunRequested(Input, name="run_requested"):
    """A task for a team. The event's `run` is also the request's id."""

    app: str
    team: TeamSpec
    message: Message
    config: dict[str, JsonValue] = {}
    max_steps: int
    if_busy: IfBusy = "queue"
    releases: dict[str, str] = {}
    """The release that runs each app's part, until another adopts it."""
    user: str | None = None
    """Whom it is for. A thread's first run makes that person its owner."""
    labels: dict[str, str] = {}
    """Added to the thread's labels."""
    secrets: str | None = None
    """Where the run's secrets are kept, outside the log, if it has any."""
    resumes: str | None = None
    """The answered background request whose call this run makes. Then no user wrote `message`."""


class CancelRequested(Input, name="cancel_requested"):
    """End the run now, and interrupt its calls."""

    detail: str = ""


class StopRequested(Input, name="stop_requested"):
    """End the run after the current turn."""


class RetryRequested(Input, name="retry_requested"):
    """Continue the failed or incomplete run from where it stopped."""

    budget: Budget | None = None
    team: str | None = None
    """The nested team whose budget it replaces. By default, the outermost team's."""
    limits: dict[str, int] = {}
    """New turn limits, by the name of a team or an agent."""
    max_steps: int | None = None


class Answered(Input, name="answered"):
    """A person's answer to a request. An approval's message holds edited arguments."""

    request: str
    decision: Decision
    by: str
    role: str = STAFF
    """As whom it was answered. `user` can answer only what the user was asked."""
    message: Message | None = None
    signature: str | None = None
    """Ed25519, in base64, over `handloom_contracts.signatures.statement`."""


class Withdrawn(Input, name="withdrawn"):
    """A background request is no longer wanted. Its call is never made."""

    request: str
    by: str


class Signalled(Input, name="signalled"):
    """News from outside, for a wait of the run. A signal whose `id` is repeated counts once."""

    name: str
    id: str
    message: Message | None = None


class Adopted(Input, name="adopted"):
    """Another release of an app takes over that app's part of the run."""

    app: str
    release: str
    previous: str | None = None
    states: dict[str, StateShape | None] = {}
    """The state of each of its teams that the new release declares otherwise."""


class Forked(Input, name="forked"):
    """The copied events before this one are complete. The thread is now live."""

    in_doubt: tuple[str, ...] = ()
    """The open calls that the source has made since, or may yet. They count as cut off."""
    ask_first: bool = False
    """From now on, a call that may have an effect needs the approval of staff."""


class Restored(Input, name="restored"):
    """The thread came from a backup in mid-run, and the lost server may have gone further."""


class Erased(Input, name="erased"):
    """The tombstone. The thread's other events are gone, or about to be."""

    expired: bool = False
    """Retention removed the thread, so what it wrote to its owner's memory stays."""


class RunStarted(Fact, name="run_started"):
    """The team begins the request at the head of the queue."""


class RunPaused(Fact, name="run_paused"):
    """Nothing can go on until a person answers."""


class Steered(Fact, name="steered"):
    """A queued request's message joins the run under way, instead of starting its own."""

    request: str


class Assigned(Fact, name="assigned"):
    """Carries `next` when no outcome could."""


class TeamStarted(Fact, name="team_started"):
    """A nested team begins."""

    assignment: Assignment


class FannedOut(Fact, name="fanned_out"):
    """A wave of orders that run side by side. The team goes on when all have ended."""

    orders: tuple[Order, ...]
    held: tuple[Order, ...] = ()
    """Joins that have been reached, and wait for another branch."""


class StateChanged(Fact, name="state_changed"):
    """A pattern's own change to its team's state."""

    update: Update


class Halted(Fact, name="halted"):
    """The task is to end. Nothing new starts beneath it."""

    status: Status
    reason: str
    detail: str = ""
    interrupt: bool = False
    """Calls in flight are interrupted. Otherwise they may finish."""


class Abandoned(Fact, name="abandoned"):
    """Interrupted calls were not reported in time, and are closed without their workers."""


class Journal(Fact):
    """Written by a step. The event's `attempt` and `worker` fence off earlier attempts."""


class Metered(Fact):
    """May be the outcome of the task's open model call. If so, it has that call's usage."""

    usage: Usage | None = None


class Suspected(Journal, name="suspected"):
    """Workers died while they held this task, so this try is noted. Later ones run alone."""


class ModelStarted(Journal, name="model_started"):
    """Announces a model call."""

    model: str
    provider: str
    reserve: Usage | None = None
    """The most that the call can use, if a budget needs to know."""
    summarising: bool = False
    prompt: PromptReference | None = None
    parts: PromptParts | None = None


class ModelReplied(Journal, Metered, name="model_replied"):
    """A reply that does not end the step: it calls tools, or was refused with `feedback`."""

    message: Message
    feedback: str | None = None


class ModelFailed(Journal, Metered, name="model_failed"):
    """A model call gave no answer. Text that it streamed is abandoned."""

    model: str
    reason: str
    detail: str
    retry: bool = False
    """Whether the same model will be tried again."""
    summarising: bool = False
    message: Message | None = None
    """What had come back, unless a hook would have had to screen it first."""


class Compacted(Journal, Metered, name="compacted"):
    """From now on this agent sees a summary in place of the older part of its view."""

    message: Message
    turns: int
    """How many turns of the conversation the summary covers."""
    steps: int = 0
    """How many messages of the agent's current turn it also covers."""


class Called(Journal, name="called"):
    """Opens tool calls that a step's code makes, where a model's reply would otherwise."""

    message: Message
    resumes: str | None = None
    """For an answered background call, its first key, which it keeps."""
    note: JsonValue = None
    """What the node keeps for its later visits to this thread, such as a remote context's id."""


class WaitStarted(Journal, name="wait_started"):
    """A call waits for a signal, for at most `seconds`. With no signal's name, it only sleeps."""

    call: str
    signal: str = ""
    seconds: Seconds | None = None


class Progressed(Journal, name="progressed"):
    """How far a step has come, in words meant for the user."""

    text: str


class Reported(Journal, Metered, name="reported"):
    """What a function's own model calls used. It counts towards cost and budgets."""

    model: str = ""


class ToolStarted(Journal, name="tool_started"):
    """Announces a tool call. `call` is also the call's idempotency key."""

    call: str
    tool: str


class ToolFinished(Fact, name="tool_finished"):
    """A tool call's one result. It is accepted from any attempt while the call is open."""

    call: str
    tool: str
    message: Message


class Delegated(Journal, name="delegated"):
    """A tool call is to be answered by another agent or team."""

    call: str
    member: str
    message: Message


class Asked(Journal, name="asked"):
    """A request to a person. `message` holds the question, or the call's exact arguments."""

    request: str
    kind: RequestKind
    call: str
    tool: str = ""
    message: Message
    seconds: Seconds | None = None
    approver: str | None = None
    """Who is asked: `staff`, `user` or a role. Read `audience`, which also serves format 1."""
    parameters: dict[str, JsonValue] | None = None
    """For a call that can be approved, the JSON Schema that edited arguments must fit."""
    fingerprint: str = ""
    """Of the tool's parameters. An approval does not hold for a tool that has another."""
    problem: str = ""
    """Why it is asked, if the cause is unusual: an edit that did not fit, for example."""
    forked_from: str | None = None
    """In a fork, its source. That thread may have made, or may yet make, the same call."""
    background: str = ""
    """If the run goes on without an answer, a digest of the call, which identical calls share."""

    @property
    def audience(self) -> str:
        asks_user = self.kind == "question" and self.tool
        return self.approver or (USER if asks_user else STAFF)


class Suspended(Journal, name="suspended"):
    """The step waits, and holds nothing: for an answer, a delegate, or `seconds` of back-off."""

    seconds: Seconds | None = None


class Handoff(Value):
    target: str
    scope: Literal["team", "parent"] = "team"
    payload: Message | None = None
    hide_history: bool = False


class Choice(Value):
    target: str
    item: int | None = None
    """Which element of the routing message's `data` is this task's input."""
    after: tuple[int, ...] = ()
    """In a plan, the choices that must finish first."""


class Outcome(Metered):
    """Ends a task."""

    message: Message | None = None
    update: Update | None = None


class Replied(Outcome, name="replied"):
    """A member's answer."""

    stop: bool = False


class HandedOff(Outcome, name="handed_off"):
    """A member passes control to another."""

    handoff: Handoff


class Routed(Outcome, name="routed"):
    """A chooser's or router's decision. `message` is the brief; no choices means nobody."""

    choices: tuple[Choice, ...] = ()
    reason: str = ""


class Checked(Outcome, name="checked"):
    """A custom stop condition's verdict."""

    met: bool


class Merged(Outcome, name="merged"):
    """The reducers' result, as a change to the state."""


class Failed(Outcome, name="failed"):
    """A node gave no answer. `message` holds any partial text."""

    reason: str
    detail: str = ""
    incomplete: bool = False
    """Nothing went wrong, and it only ran out of time. Its team is incomplete, and not failed."""


class TeamEnded(Outcome, name="team_ended"):
    """A nested team's result. `message` is its output."""

    status: Status
    reason: str
    detail: str = ""
    turns: int = 0
    handoff: Handoff | None = None


class RunEnded(TeamEnded, name="run_ended"):
    """The run's result."""
