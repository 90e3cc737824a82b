"""Approvals, budgets, cancels and deploys, with each agent in a process of its own."""

import asyncio

import pytest

from handloom import Budget, UsageError
from handloom.testing import Call, Hold, Say
from tests.support.waiting import until

COMPANY = """
    import os
    from handloom import Agent, Parallel, node, tool

    def effect(name):
        with open("effects", "a") as file:
            print(name, file=file)

    def send_email() -> None:
        effect("email")

    @tool(approval=True)
    def refund(amount: int) -> None:
        effect(f"refund {amount}")

    @node
    def auditor(ctx):
        effect("audit")

    clerk = Agent(os.environ.get("CLERK", "clerk"), "gpt-6-luna", tools=[send_email, refund])
    desk = Parallel("desk", [clerk, auditor])
    team = Agent("manager", "gpt-6-luna", tools=[desk.as_tool()])
"""
MANAGER = [Call("desk", {"task": "Refund it."}), "Settled."]
CLERK = [[Call("send_email"), Call("refund", {"amount": 5})], "Refunded."]


async def company(processes, *services, **environment):
    file = processes.write(COMPANY)
    return await asyncio.gather(
        *(processes.serve(file, *s.split(), **environment) for s in services)
    )


def effects(processes):
    path = processes.folder / "effects"
    return sorted(path.read_text().splitlines()) if path.exists() else []


async def waits(client, thread_id, kind):
    return [wait.text for wait in await client.why(thread_id) if wait.kind == kind]


async def test_a_nested_approval_outlives_every_process(processes, client, provider):
    provider.script = {"manager": MANAGER, "clerk": CLERK}
    services = "manager", "desk auditor", "clerk"
    workers = await company(processes, *services)
    [request] = (await client.run("manager", "Go.", thread_id="t")).requests
    assert (request.task, request.arguments) == ("manager/manager#1/desk#1/clerk#1", {"amount": 5})
    assert "clerk#1: 1 of 2 branches" in (await waits(client, "t", "join"))[0]

    for worker in workers:
        worker.kill()
    await client.approve("t", request.id)
    await company(processes, *services)
    assert (await client.result("t")).output == "Settled."
    assert (effects(processes), len(provider.requests)) == (["audit", "email", "refund 5"], 4)


async def test_a_deploy_that_renames_an_agent_leaves_its_run_waiting_with_a_reason(
    processes, client, provider
):
    provider.script = {
        "manager": MANAGER[:1] * 2 + MANAGER[1:] * 2,
        "clerk": CLERK,
        "teller": "New.",
    }
    [old] = await company(processes, "")
    [request] = (await client.run("manager", "Go.", thread_id="t")).requests
    old.terminate()
    await until(lambda: old.poll() is not None)
    await company(processes, "", CLERK="teller")
    await client.approve("t", request.id)

    assert "clerk of app 'team' has no live replica" in (await waits(client, "t", "no_replica"))[0]
    assert "teller" in {m.agent for m in (await client.run("manager", "Go.")).messages}
    await company(processes, "clerk")
    assert (await client.result("t")).output == "Settled."
    assert effects(processes).count("refund 5") == 1


async def test_cancel_reaches_a_child_mid_call_and_one_that_is_queued(processes, client, provider):
    hold = Hold()
    provider.script = {"manager": MANAGER[:1], "clerk": [Say("Slow.", hold=hold)]}
    await company(processes, "manager desk", "clerk")
    await client.start("manager", "Go.", thread_id="t")
    await until(hold.reached.is_set)
    assert {a.name: (a.replicas, a.backlog) for a in await client.agents()}["auditor"] == (0, 1)

    await client.cancel("t")
    result = await client.result("t")
    assert (result.status, [team.status for team in result.teams]) == ("cancelled", ["cancelled"])
    await until(hold.disconnected.is_set)
    await company(processes, "auditor")

    async def idle():
        return not any(agent.backlog or agent.working for agent in await client.agents())

    await until(idle)
    assert (effects(processes), len(provider.requests)) == ([], 2)


async def test_a_missing_agent_is_named_and_the_deadline_is_met(processes, client):
    await company(processes, "auditor")
    await client.start("manager", "Go.", thread_id="late", budget=Budget(seconds=2))
    await client.start("manager", "Go.", thread_id="dropped")
    await client.cancel("dropped")
    assert (await client.result("dropped")).status == "cancelled"
    assert (await client.result("late")).stop_reason == "deadline"

    await client.start("manager", "Go.", thread_id="stuck")
    [missing] = await until(lambda: waits(client, "stuck", "no_replica"))
    assert missing.startswith("manager of app")


async def test_eight_workers_in_eight_processes_share_ten_calls(processes, client, provider):
    file = processes.write("""
        from handloom import Agent, Budget, Parallel

        def think() -> None: ...

        workers = [Agent(f"w{n}", "gpt-6-luna", tools=[think]) for n in range(8)]
        team = Parallel("wide", workers, budget=Budget(model_calls=10, cost=5))
    """)
    hold = Hold()

    def answer(request):
        if request.agent == "w1":
            return "Kept."
        return Say(calls=[Call("think")], hold=hold)

    provider.script = answer
    serving = (processes.serve(file, f"w{n}", HANDLOOM_LEASE="1.5") for n in range(8))
    workers = await asyncio.gather(*serving)
    await client.start("wide", "Go.", thread_id="t")
    await until(lambda: len(provider.requests) == 8)
    workers[0].kill()
    hold.release()
    await processes.serve(file, "w0", HANDLOOM_LEASE="1.5")

    result = await client.result("t")
    assert (result.stop_reason, len(provider.requests)) == ("budget_model_calls", 10)
    assert result.outputs == {"w1": ["Kept."]}


async def test_of_three_requests_only_the_approved_one_runs_and_once(processes, client, provider):
    provider.script = {
        "manager": MANAGER,
        "clerk": [[Call("refund", {"amount": n}) for n in "123"]],
    }
    await company(processes, "", "")
    requests = (await client.run("manager", "Go.", thread_id="t")).requests
    first, second, third = sorted(requests, key=lambda request: int(request.arguments["amount"]))

    approvals = [processes.start("approve", "t", third.id) for _ in range(2)]
    assert sorted([await asyncio.to_thread(each.wait) for each in approvals]) == [0, 2]
    await client.reject("t", first.id)
    with pytest.raises(UsageError, match="by its id"):
        await client.approve("t", "")
    assert [request.id for request in (await client.result("t")).requests] == [second.id]
    assert effects(processes) == ["audit", "refund 3"]
