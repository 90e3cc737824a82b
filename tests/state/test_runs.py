"""The state's rules, in real runs."""

from typing import Annotated
from uuid import UUID, uuid4

from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from handloom import Agent, Graph, node


class Trip(BaseModel):
    start: int = 0
    end: int = 10

    @model_validator(mode="after")
    def ordered(self):
        if self.start > self.end:
            raise ValueError("out of order")
        return self


async def test_writes_that_are_invalid_only_together_fail_and_the_thread_goes_on(run):
    start = node(name="start")(lambda ctx: {"start": ctx.input[0]})
    end = node(name="end")(lambda ctx: {"end": ctx.input[1]})
    team = Graph("trip", [start, end], entry=[start, end], state=Trip)
    refused = await run(team, [7, 3], thread_id="t")
    assert (refused.stop_reason, refused.state) == ("invalid_state", {})
    assert (await run(team, [20, 30], thread_id="t")).state == {"start": 20, "end": 30}


async def test_a_validator_reads_the_stored_value_of_another_field(run):
    class Bill(BaseModel):
        rate: int = 1
        total: int = 0

        @field_validator("total")
        @classmethod
        def priced(cls, total, info):
            return total * info.data["rate"]

    team = Graph("bill", [node(name="write")(lambda ctx: ctx.input)], state=Bill)
    await run(team, {"rate": 3}, thread_id="t")
    assert (await run(team, {"total": 2}, thread_id="t")).state == {"rate": 3, "total": 6}


async def test_every_run_of_a_thread_sees_the_same_generated_default(run):
    class Case(BaseModel):
        id: UUID = Field(default_factory=uuid4)

    team = Graph("case", [node(name="read")(lambda ctx: str(ctx.state.id))], state=Case)
    first, again, other = [await run(team, thread_id=name) for name in "aab"]
    assert first.output == again.output == first.state["id"] != other.output


async def test_a_saved_answer_is_transformed_once(run, provider):
    class Note(BaseModel):
        text: Annotated[str, AfterValidator(lambda text: text + "!")]

    class Desk(BaseModel):
        note: Note | None = None

    provider.script = {"a": ['{"text": "Hi"}']}
    team = Graph("desk", [Agent("a", "gpt-6-luna", output=Note, save_as="note")], state=Desk)
    assert (await run(team)).state == {"note": {"text": "Hi!"}}
