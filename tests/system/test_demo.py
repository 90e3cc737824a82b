import json
import re


async def test_the_demo_runs_four_providers_in_five_processes_of_its_own(processes, client):
    """It has no keys, and NATS_URL names a server that it must leave alone."""
    done = processes.run("demo", "--json")
    assert done.returncode == 0, done.stderr

    result = json.loads(done.stdout)
    assert [(message["agent"], message["model"]) for message in result["messages"][1:]] == [
        ("researcher", "gpt-6-luna"),
        ("analyst", "gemini-3.5-flash"),
        ("writer", "deepseek-flash"),
    ]
    # The script holds no numbers: these came from the tools.
    assert re.findall(r"\d+\.\d", result["output"]) == ["6.1", "44.6"]
    assert "scripted provider" in done.stderr
    for api in "Anthropic Messages", "OpenAI Responses", "Gemini", "OpenAI-compatible":
        assert api in done.stderr
    assert len(set(re.findall(r"^ \w.* (\d+) *$", done.stderr, re.MULTILINE))) == 5
    assert await client.teams() == []
    assert not list(processes.folder.iterdir())


def test_live_names_every_missing_key_in_one_line(processes):
    done = processes.run("demo", "--live", GOOGLE_API_KEY="a-key-for-gemini")
    [line] = done.stderr.splitlines()
    missing = {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"}
    assert (done.returncode, set(re.findall(r"\w+_KEY", line))) == (2, missing)
