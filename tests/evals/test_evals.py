"""An eval runs today's agents, and nothing real behind them unless it is named."""

import io
from itertools import pairwise
from typing import Annotated, TypedDict

import pytest

from handloom import (
    Agent,
    Context,
    Graph,
    Model,
    NotFoundError,
    Parallel,
    Price,
    Remote,
    RoundRobin,
    Sleep,
    UsageError,
    Wait,
    ask_user,
    node,
    resource,
    tool,
)
from handloom.evals import (
    Case,
    Report,
    Trial,
    called,
    evaluate_async,
    judge,
    not_called,
    route,
    says,
    state_is,
)
from handloom.testing import Call
from tests.history.common import exported

MODEL = "gpt-6-luna"


class Shop:
    """An agent whose tools and resource note that they really ran."""

    def __init__(self, model=MODEL):
        self.ran = ran = []

        @resource
        def bank():
            ran.append("bank")
            yield "the bank"

        @tool(approval=lambda arguments: arguments["cents"] > 100)
        def refund(cents: int, by: Annotated[str, bank]) -> str:
            """Pay back."""
            ran.append(cents)
            return f"{by} paid {cents}"

        self.agent = Agent("clerk", model, tools=[refund, ask_user()])


def refunds(request):
    if request.last.role == "tool":
        return request.last.text
    return Call("refund", {"cents": int(request.last.text)})


async def case_of(client, thread, **options):
    return Case.from_export(io.BytesIO(b"".join(await exported(client, thread))), **options)


async def test_a_past_thread_is_answered_from_its_record(run, client, provider):
    shop, provider.script = Shop(), refunds
    await run(shop.agent, "5", thread_id="t", user="alice")
    [request] = (await run(shop.agent, "500", thread_id="t")).requests
    await client.reject("t", request.id, "Too much.")
    await client.result("t")
    case, before = await case_of(client, "t"), list(shop.ran)

    def outputs(result, events):
        said = [e.data.message.text for e in events if e.data.type == "replied"]
        return said == ["the bank paid 5", "Error: Rejected by eval. Too much."]

    report = await evaluate_async(shop.agent, [case], scorers=[outputs], repeat=2)
    assert [trial.scores for trial in report.trials] == [{"completed": 1, "outputs": 1}] * 2
    assert shop.ran == before


async def test_a_call_that_differs_gets_a_stub_or_an_error(run, client, provider):
    shop, provider.script = Shop(), refunds
    await run(shop.agent, "5", thread_id="t")
    provider.script = lambda r: r.last.text if r.results else Call("refund", {"cents": 900})
    stubbed = await case_of(client, "t", name="stubbed", stubs={"refund": lambda cents: -cents})
    report = await evaluate_async(shop.agent, [await case_of(client, "t"), stubbed])
    lacking, answered = report.trials
    assert (lacking.unanswered, answered.output) == (['refund {"cents": 900}'], "-900")
    assert "no record of 'refund'" in lacking.output
    assert shop.ran == ["bank", 5]


async def test_only_what_is_named_runs_and_nobody_approves_it(provider):
    shop, provider.script = Shop(), refunds
    cases = [Case("small", "5"), Case("large", "500")]
    small, large = (await evaluate_async(shop.agent, cases, live=["refund"])).trials
    assert (small.output, large.status, shop.ran) == ("the bank paid 5", "waiting", ["bank", 5])
    with pytest.raises(NotFoundError, match="These can: refund"):
        await evaluate_async(shop.agent, cases, live=["refnud"])


async def test_members_are_answered_from_the_record_while_their_input_is_the_same(
    serve, client, provider
):
    ran = []

    @node
    def mail(ctx: Context) -> str:
        ran.append(ctx.results[0].text)
        return "Mailed."

    writer = Agent("writer", MODEL)
    team = RoundRobin("post", [writer, mail, Remote("archive")], max_turns=3)
    await serve(node(name="archive")(lambda ctx: ran.append("archive") or "Archived."))
    await serve(team)
    provider.script = {"writer": "Dear you."}
    await client.run(team, "Write.", thread_id="t")
    case = await case_of(client, "t", scorers=[route("writer", "mail", "archive")])

    [same] = (await evaluate_async(team, [case])).trials
    provider.script = {"writer": "Dear all."}
    [other] = (await evaluate_async(team, [case])).trials
    assert (same.passed, same.output, other.status) == (True, "Archived.", "failed")
    assert other.unanswered == ['mail ["Write.", "Dear all."]']
    assert ran == ["Dear you.", "archive"]


async def test_written_cases_with_stubs_waits_and_questions(provider):
    class State(TypedDict):
        stock: int

    count = node(name="count")(lambda ctx: 1 / 0)
    asker = Agent("asker", MODEL, tools=[ask_user()])
    steps = [count, Sleep("rest", 9999), Wait("delivered"), Parallel("both", [asker])]
    team = Graph("order", steps, state=State)
    for source, target in pairwise(steps):
        team.edge(source, target)
    provider.script = lambda r: r.last.text if r.results else Call("ask_user", {"question": "Who?"})
    scorers = [state_is(stock=3), says("ada"), called("ask_user", question="Who?")]
    scorers += [not_called("ask_user"), state_is(stock=4), says("ad"), lambda result, events: 2]
    stubs = {"count": {"stock": 3}, "delivered": "At the door."}
    case = Case("order", "Go.", stubs=stubs, answers=["Ada"], scorers=scorers)
    [trial] = (await evaluate_async(team, [case])).trials
    assert list(trial.scores.values()) == [1, 1, 1, 1, 0, 0, 0, 0]
    assert "not from 0 to 1" in list(trial.notes.values())[-1]


async def test_a_model_judges_and_a_budget_stops_the_eval(provider):
    provider.script = {"clerk": "Hello.", "judge": {"reason": "Curt.", "passes": False}}
    model = Model(MODEL, price=Price(input=0, output=1000), max_output_tokens=20)
    cases = [Case(f"case {n}", "Hi.") for n in range(10)]
    scorers = [judge(model, "It is warm.")]
    report = await evaluate_async(Agent("clerk", model), cases, scorers=scorers, max_cost=0.05)
    assert report.trials[0].notes == {"judge": "Curt."}
    assert 0 < report.skipped == 10 - len(report.trials) < 10
    assert sum(trial.cost for trial in report.trials) < report.cost <= 0.05


def report_of(*scores):
    fixed = {"status": "", "output": "", "notes": {}, "unanswered": [], "unpriced_calls": 0}
    trials = [Trial(case="c", scores=each, cost=1, seconds=1, **fixed) for each in scores]
    return Report(trials=trials)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ([1], [0], "regressed"),
        ([0], [1], "improved"),
        ([1, 1, 1], [1, 1, 1], "same"),
        ([1, 1, 1], [1, 0, 1], "noisy"),
        ([1, 1, 1, 1, 1], [0, 0, 1, 0, 0], "regressed"),
        ([], [1], "new"),
        ([1], [], "missing"),
    ],
)
def test_a_change_counts_if_it_is_beyond_the_noise(before, after, change):
    old, new = (report_of(*({"s": each} for each in side)) for side in (before, after))
    assert [each.change for each in new.compare(old).cases] == [change]


def test_a_gain_by_one_scorer_hides_no_loss_by_another():
    compared = report_of({"a": 1, "b": 0}).compare(report_of({"a": 0, "b": 1}))
    assert (compared.regressions, compared.cases[0].scorers) == (["c"], ["b"])


def test_a_report_reads_back_as_it_is_saved_or_resaved(tmp_path):
    report, path = report_of({"s": 1}), tmp_path / "report.json"
    report.save(path)
    path.write_text(path.read_text(), encoding="utf-16")
    assert Report.load(path) == report
    path.write_text("[]")
    with pytest.raises(UsageError, match="not a saved eval"):
        Report.load(path)
