import pytest

from handloom import Supervisor, Veto
from handloom.teams.choosers import read_choice
from tests.patterns.common import says

OPTIONS = ["writer", "copy_writer", "Fact-Checker", "FINISH"]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("writer", "writer"),
        ("**Writer**.", "writer"),
        ("copy writer", "copy_writer"),
        ("`fact_checker`", "Fact-Checker"),
        ("Done", "FINISH"),
        ("The draft is done, so FINISH.", "FINISH"),
        ("I would ask the copy_writer now.", "copy_writer"),
        ("The writer has not finished.\n**Next speaker:** Fact-Checker", "Fact-Checker"),
        ('Sure!\n```json\n{"next": "writer", "reason": "not copy_writer"}\n```', "writer"),
        ("{'Worker': 'WRITER',}", "writer"),
        ('[{"next": "writer"}]', "writer"),
        ('The tool gave {"rows": 0}, so: {"next": "copy_writer", "brief": "no"}', "copy_writer"),
    ],
)
def test_a_choice_is_read_as_models_write_it(text, choice):
    assert read_choice(text, OPTIONS)["next"] == choice


@pytest.mark.parametrize(
    "text",
    [
        "",
        "rewriter",
        "writer or copy_writer",
        "Not the writer.",
        "I wouldn’t ask the writer.",
        "The writer has finished the task.",
        '{"next": null}',
        '{"next": "editor", "reason": "after the writer"}',
        '{"next": "writer"} or {"next": "FINISH"}',
    ],
)
def test_anything_doubtful_is_sent_back(text):
    with pytest.raises(Veto, match="writer, copy_writer, Fact-Checker, FINISH"):
        read_choice(text, OPTIONS)


async def test_inline_reasoning_is_no_choice(run, provider):
    provider.script = {"t:chooser": ['<think>{"next": "writer"}?</think>{"next": "finish"}']}
    result = await run(Supervisor("t", "gpt-6-luna", [says("writer")]))
    assert (result.stop_reason, result.rounds) == ("finished", 0)
