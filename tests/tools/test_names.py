import pytest

from handloom import UsageError, tool
from handloom.user_code.options import checked_name

NAMES = ["客服", "सहायक", "ผู้ช่วย", "Prüfer_2", "помощник-1", "کتاب\u200cها", "مساعد٣"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_may_be_in_any_script(name):
    assert checked_name(name) == name
    assert tool(name=name)(lambda: "").name == name


@pytest.mark.parametrize("character", ". *>/#:~\n\u3000\u00a0\u202e。\ud800", ids=ascii)
def test_a_members_name_holds_nothing_that_a_subject_or_a_path_reads(character):
    with pytest.raises(UsageError, match="not a valid name"):
        checked_name(f"客{character}服")


@pytest.mark.parametrize("name", ["", "1st", "\u0e39a", "客" * 49, None], ids=ascii)
def test_a_members_name_starts_with_a_letter_and_is_short(name):
    with pytest.raises(UsageError, match="Start with a letter"):
        checked_name(name)
