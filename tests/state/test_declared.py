"""What a model, a dataclass or a TypedDict says about its fields holds for stored state."""

import operator
from dataclasses import InitVar, dataclass, field
from datetime import date
from typing import Annotated, ClassVar, NotRequired, Optional, TypedDict, TypeVar
from uuid import UUID, uuid4

import pydantic
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    Secret,
    SecretStr,
    computed_field,
    create_model,
    field_validator,
    model_validator,
)
from typing_extensions import TypeAliasType

from handloom import Graph, RoundRobin, UsageError, node, redaction
from handloom.errors import StepError
from handloom.teams.state import Answer, StateType
from tests.state.common import Stored

T = TypeVar("T")
Shout = Annotated[str, AfterValidator(lambda text: text + "!")]
Lines = Annotated[list[str], operator.add]


def stored(declared=None, **fields):
    return Stored(StateType("t", declared or create_model("State", **fields)))


class Account(BaseModel):
    balance: int = 100

    @field_validator("balance")
    @classmethod
    def not_negative(cls, value):
        if value < 0:
            raise ValueError("overdrawn")
        return value


class Range(BaseModel):
    low: int = 0
    high: int = 10
    width: int = 0

    @model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("out of order")
        self.width = self.high - self.low
        return self


async def test_a_write_that_breaks_a_validator_fails_and_the_thread_goes_on(run):
    spend = node(name="spend")(lambda ctx: {"balance": ctx.state.balance - int(ctx.task)})
    team = RoundRobin("bank", [spend], max_turns=1, state=Account)
    refused = await run(team, "150", thread_id="t")
    assert (refused.stop_reason, "overdrawn" in refused.detail) == ("invalid_state", True)
    assert (await run(team, "10", thread_id="t")).state == {"balance": 90}


def test_a_model_validator_sees_parallel_writes_together_and_derives_fields():
    state = stored(Range)
    with pytest.raises(StepError, match="out of order"):
        state.write({"low": 7}, {"high": 3})
    assert state.write({"low": 20}, {"high": 25}).width == 5
    assert state.write({"low": 24}).width == 1


def test_a_validator_that_reads_another_field_holds_whichever_is_written():
    class Trip(BaseModel):
        start: int = 0
        end: int = 0

        @field_validator("end")
        @classmethod
        def after_start(cls, end, info):
            if end < info.data["start"]:
                raise ValueError("too early")
            return end

    state = stored(Trip)
    assert state.write({"end": 9, "start": 5}) == Trip(start=5, end=9)
    for write in {"end": 4}, {"start": 10}:
        with pytest.raises(StepError, match="too early"):
            state.write(write)


def test_a_validator_transforms_a_value_once():
    inner = create_model("Inner", word=(Shout, Field(alias="Word")))
    state = stored(
        word=(Shout, ""),
        inner=(inner | None, None),
        words=(Annotated[list[Shout], operator.add], []),
        split=(Annotated[list[str], BeforeValidator(lambda text: text.split(","))], []),
    )
    state.write({"word": "a", "inner": inner(Word="b"), "words": ["c"], "split": "x,y"})
    read = state.write({"words": ["d"]})
    assert (read.word, read.inner.word, read.words) == ("a!", "b!", ["c!", "d!"])
    assert read.split == ["x", "y"]


@pytest.mark.parametrize(
    "decorate", [dataclass, dataclass(slots=True), pydantic.dataclasses.dataclass]
)
def test_post_init_runs_once_on_a_write(decorate):
    @decorate
    class Person:
        kind: ClassVar[str] = "person"
        name: str = ""
        age: int = 0
        adult: bool = field(init=False, default=False)
        title: InitVar[str] = "Dr "

        def __post_init__(self, title):
            if self.age < 0:
                raise ValueError("unborn")
            self.name, self.adult = title + self.name, self.age >= 18

    state = stored(Person)
    assert list(state.type.adapters) == ["name", "age", "adult"]
    state.write({"name": "Who"})
    assert state.write({"age": 40}) == Person("Who", 40)
    with pytest.raises(StepError, match="unborn"):
        state.write({"age": -1})
    person = Person("No", 30, "Mr ")
    assert stored(who=(Person | None, None)).write({"who": person}).who == person


def test_computed_fields_and_private_attributes_are_made_again():
    class Order(BaseModel, extra="forbid"):
        count: int = 0
        _double: int = 0

        @computed_field
        def total(self) -> int:
            return self._double

        @model_validator(mode="after")
        def prepare(self):
            self._double = self.count * 2
            return self

    assert stored(Order).write({"count": 2}).total == 4
    assert stored(o=(Order, Order())).write({"o": Order(count=3)}).o.total == 6


def test_an_instance_that_was_changed_since_its_validation_is_refused():
    account = Account()
    account.balance = -1
    for hint in list[Account], Annotated[list[Account], operator.add]:
        with pytest.raises(StepError, match="overdrawn"):
            stored(accounts=(hint, [])).write({"accounts": [account]})


def test_an_instance_is_not_refused_for_what_its_validator_made_of_it():
    cents = Annotated[int, BeforeValidator(lambda euros: euros * 100), Field(le=1000)]
    price = create_model("Price", cents=(cents, ...))
    assert stored(p=(price | None, None)).write({"p": price(cents=5)}).p.cents == 500


def test_an_agents_answer_is_not_validated_a_second_time():
    note = create_model("Note", text=(Shout, ...))
    answer = Answer(note(text="a"), {"text": "a!"})
    state = stored(typed=(note | None, None), plain=(dict, {}))
    read = state.write({"typed": answer, "plain": answer})
    assert (read.typed.text, read.plain) == ("a!", {"text": "a!"})


def test_a_subclass_is_refused_unless_it_is_declared():
    class Savings(Account):
        rate: float

    with pytest.raises(StepError, match="this Savings would be read back"):
        stored(a=(Account, Account())).write({"a": Savings(rate=1)})
    assert stored(a=(Account | Savings, Account())).write({"a": Savings(rate=1)}).a.rate == 1


def test_a_strict_field_takes_json_but_no_other_type():
    state = stored(day=(date, Field(date.min, strict=True)), n=(int, Field(0, strict=True)))
    assert state.write({"day": "2024-02-29"}).day == date(2024, 2, 29)
    with pytest.raises(StepError, match="Field 'n'"):
        state.write({"n": "7"})


def test_a_default_that_varies_is_made_once():
    state = stored(
        id=(UUID, Field(default_factory=uuid4)),
        day=(date, Field(default_factory=date.today)),
        tags=(list[str], Field(default_factory=lambda: ["a"])),
    )
    assert state.type.generated == ("id", "day")
    assert state.write({"tags": []}).id == state.write().id


@pytest.mark.parametrize(
    "hint",
    [
        Lines | None,
        Optional[Lines],  # noqa: UP045
        NotRequired[Lines | None],
        Annotated[NotRequired[list[str]], operator.add],
        TypeAliasType("Alias", Lines),
        TypeAliasType("Log", Annotated[list[T], operator.add], type_params=(T,))[str] | None,
    ],
)
def test_a_reducer_is_found_wherever_it_is_written(hint):
    state = stored(TypedDict("State", {"lines": hint}))
    assert state.write({"lines": ["x"]}, {"lines": ["y"]}) == {"lines": ["x", "y"]}


def test_an_optional_reducer_starts_from_the_first_write_and_none_clears_it():
    state = stored(least=(Annotated[int, min] | None, None))
    assert state.write({"least": 5}, {"least": 7}).least == 5
    assert state.write({"least": None}).least is None


def test_a_reducer_gets_an_item_a_patch_or_a_step_as_it_was_written():
    def patch(old, new):
        return old.model_copy(update=new.model_dump(exclude_unset=True))

    pair = create_model("Pair", a=(int, 0), b=(int, 0))
    state = stored(
        seen=(Annotated[set[tuple[int, date]], lambda old, new: old | {new}], set()),
        pair=(Annotated[pair, patch], pair()),
        stock=(Annotated[int, operator.add, Field(ge=0)], 2),
    )
    read = state.write({"seen": (1, date.max), "pair": {"a": 1}}, {"pair": {"b": 2}, "stock": -2})
    assert (read.seen, read.pair, read.stock) == ({(1, date.max)}, pair(a=1, b=2), 0)
    with pytest.raises(StepError, match="greater than or equal to 0"):
        state.write({"stock": -1})


@pytest.mark.parametrize(
    "hint", [SecretStr, dict[str, list[Secret[int]]], create_model("Login", key=(SecretStr, ...))]
)
def test_a_secret_type_is_refused_at_any_depth(hint):
    with pytest.raises(UsageError, match="Field 'f' of the state of 't' holds a secret"):
        Graph(
            "t", [node(name="n")(lambda ctx: None)], state=create_model("S", f=(hint | None, None))
        )


def test_a_value_that_the_log_would_redact_is_refused(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", ())
    redaction.protect("planted-0123456789")
    with pytest.raises(StepError, match="holds a secret"):
        stored(f=(str, "")).write({"f": "It is planted-0123456789."})


class Tree(BaseModel):
    label: Shout = ""
    children: list["Tree"] = []


def test_a_state_may_contain_its_own_type():
    [child] = stored(Tree).write({"children": [{"label": "a", "children": [{}]}]}).children
    assert (child.label, child.children) == ("a!", [Tree()])


def test_state_that_was_stored_unvalidated_still_reads():
    split = Annotated[list[str], BeforeValidator(lambda text: text.split(","))]
    assert stored(f=(split, [])).type.build({"f": "a,b"}).f == ["a", "b"]
    assert StateType("t", Account).build({"balance": -50}).balance == -50
    assert StateType("t", Range).build({"low": 50}).low == 50
