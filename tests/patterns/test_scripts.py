"""Names and phrases in any script."""

import unicodedata

import pytest

from handloom import Agent, RoundRobin, Supervisor, Swarm, TextMention, Veto
from handloom.teams.choosers import read_choice
from handloom.testing import Call
from handloom.words import has_words
from tests.patterns.common import says

MODELS = ["gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash", "claude-sonnet-5-5"]
# A team, a writer, a critic, and a sentence that asks for the writer.
NAMES = [
    ("编辑部", "作家", "评论家", "请作家发言。"),
    ("ทีม", "นักเขียน", "นักวิจารณ์", "ขอให้นักเขียนตอบ"),
    ("टीम", "लेखक", "समीक्षक", "अब लेखक बोलेंगे।"),
    ("편집부", "작가", "평론가", "작가가 답합니다."),
]


@pytest.mark.parametrize(
    ("phrase", "unmet", "met"),
    [
        ("批准", "请修改。", "我批准了这份稿件。"),
        ("APPROVE", "我DISAPPROVE了", "我APPROVE了"),
        ("อนุมัติ", "กรุณาแก้ไข", "ฉันอนุมัติแล้ว"),
        ("स्वीकृत", "यह अस्वीकृत है, स्वीकृति नहीं।", "यह स्वीकृत है।"),
        ("승인", "수정해 주세요.", "승인합니다."),
    ],
)
async def test_a_stop_phrase_is_found_inside_a_sentence(run, phrase, unmet, met):
    team = RoundRobin("t", [says("critic", unmet, met)], stop=TextMention(phrase))
    result = await run(team)
    assert (result.stop_reason, result.rounds, result.output) == ("text_mention", 2, met)


@pytest.mark.parametrize("verdict", ["批准。", "อนุมัติ!", "स्वीकृत।", "승인."])
async def test_a_bare_phrase_is_not_the_answer(run, verdict):
    members = [says("writer", "Draft."), says("critic", verdict)]
    assert (await run(RoundRobin("t", members, stop=TextMention(verdict[:-1])))).output == "Draft."


def test_a_phrase_is_found_however_its_letters_are_composed():
    assert has_words(unicodedata.normalize("NFD", "승인합니다"), "승인")


@pytest.mark.parametrize(("model", "names"), list(zip(MODELS, NAMES, strict=True)))
async def test_a_supervisor_a_swarm_and_a_delegate_work_by_such_names(run, provider, model, names):
    team, writer, critic, sentence = names
    author = Agent(writer, model, tools=[says(f"{writer}2", "Facts.").as_tool()])
    swarm = Swarm(f"{team}2", [Agent(critic, model), author])
    provider.script = {
        f"{team}:chooser": [sentence, {"next": swarm.name}, "FINISH"],
        writer: ["Draft.", Call(f"{writer}2", {"task": "Go."}), lambda r: r.results[0]],
        critic: [Call(f"transfer_to_{writer}")],
    }
    result = await run(Supervisor(team, model, [author, swarm]))
    assert result.outputs == {writer: ["Draft."], swarm.name: ["Facts."]}
    assert f"[{writer}]: Draft." in provider.requests[-1].text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("作家", "不要选作家。"),
        ("作家", "作家已经完成了。"),
        ("作家", "作家或评论家"),
        ("นักเขียน", "ไม่ใช่นักเขียน"),
        ("लेखक", "लेखक नहीं।"),
        ("작가", "작가는 아니다."),
    ],
)
def test_a_sentence_that_denies_or_praises_a_member_does_not_choose_it(name, text):
    with pytest.raises(Veto):
        read_choice(text, [name, "评论家", "FINISH"])


def test_a_name_may_hold_a_word_of_denial():
    assert read_choice("请未来学家发言。", ["未来学家", "作家"])["next"] == "未来学家"
