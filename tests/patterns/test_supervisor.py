import pytest

from handloom import Agent, Context, RoundRobin, Supervisor, TextMention, node, tool
from handloom.testing import Call
from handloom_contracts.facts import Routed
from tests.support.waiting import events_of

FINISH = {"next": "FINISH"}


@tool(idempotent=True)
def search(query: str) -> str:
    """Search the web."""
    return f"facts about {query}"


def supervisor(**options):
    researcher = Agent("researcher", "gpt-6-luna", description="Finds facts.", tools=[search])
    writer = Agent("writer", "gemini-3.5-flash", description="Writes.")
    return Supervisor("brief", "claude-sonnet-5-5", [researcher, writer], **options)


async def test_routes_with_briefs_and_gives_the_last_answer(run, provider, client):
    provider.script = {
        "brief:chooser": [
            {"next": "researcher", "brief": "Look up order 42.", "reason": "secret-reason"},
            {"next": "writer"},
            {"next": "researcher"},
            FINISH,
        ],
        "researcher": [Call("search", {"query": "cars"}), "Found.", "Checked."],
        "writer": ["Draft."],
    }
    result = await run(supervisor(), "Brief me.")

    assert (result.status, result.stop_reason, result.rounds) == ("completed", "finished", 3)
    assert result.output == "Checked."
    assert result.outputs == {"researcher": ["Found.", "Checked."], "writer": ["Draft."]}
    assert [(m.agent, m.model) for m in result.messages[1:3]] == [
        ("researcher", "gpt-6-luna"),
        ("writer", "gemini-3.5-flash"),
    ]
    assert result.usage.model_calls == len(provider.requests) == 8
    assert "- researcher: Finds facts." in provider.requests[0].system
    assert "Look up order 42." in provider.requests[1].last.text
    assert not any("secret-reason" in r.text or "next" in r.text for r in provider.requests)
    first = (await events_of(client, result.thread_id, Routed))[0]
    assert (first.data.reason, first.to) == ("secret-reason", "brief~researcher")


async def test_a_private_worker_sees_its_brief_alone(run, provider):
    provider.script = {
        "brief:chooser": [{"next": "writer", "brief": "Write about order 42."}, FINISH],
        "writer": ["Done."],
    }
    await run(supervisor(private=True), "MARKER")
    assert provider.requests[1].text == "user: Write about order 42."


async def test_stops_at_max_rounds_with_a_synthesis(run, provider):
    provider.script = {
        "brief:chooser": {"next": "writer"},
        "writer": ["One.", "Two."],
        "brief:synthesiser": lambda request: f"Saw {request.text.count('[writer]')}.",
    }
    result = await run(supervisor(max_rounds=2, synthesise=True))
    assert (result.status, result.stop_reason, result.output) == (
        "incomplete",
        "max_rounds",
        "Saw 2.",
    )


@pytest.mark.parametrize(("answers", "status"), [(2, "completed"), (3, "failed")])
async def test_an_invalid_choice_is_asked_again_and_then_fails(run, provider, answers, status):
    provider.script = {"brief:chooser": ['{"next": "nobody"}'] * answers + [FINISH]}
    result = await run(supervisor())
    assert result.status == status
    assert "researcher, writer, FINISH" in provider.requests[1].last.text
    if status == "failed":
        assert (result.stop_reason, len(provider.requests)) == ("invalid_answer", 3)


async def test_a_nested_team_gives_back_only_its_result(run, provider):
    @node
    def critic(ctx: Context) -> str:
        return "APPROVE" if len(ctx.messages[-1].text) < 10 else "Shorter, please."

    writer = Agent("writer", "gpt-6-luna")
    editing = RoundRobin("editing", [writer, critic], stop=TextMention("APPROVE"))
    provider.script = {
        "brief:chooser": [{"next": "editing"}, FINISH],
        "writer": ["Much too long a draft.", "Short."],
    }
    result = await run(Supervisor("brief", "claude-sonnet-5-5", [editing]))

    assert result.output == "Short."
    [inner] = result.teams
    assert (inner.namespace, inner.stop_reason, inner.rounds) == (
        "brief/editing",
        "text_mention",
        4,
    )
    assert "Shorter" not in provider.requests[-1].text


async def test_a_runs_limits_reach_generated_nodes(run, provider):
    provider.script = {"brief:chooser": ["Unclear."]}
    result = await run(supervisor(), limits={"brief:chooser": 1})
    assert result.stop_reason == "max_tool_turns"
