"""Finds a phrase as whole words, in any script."""

import re
import unicodedata

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean
# joins endings to them.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U000323af]"
)


def has_words(text: str, phrase: str, joiners: str = "_") -> bool:
    """Whether the phrase is there, and not inside a longer word. `joiners` count as letters."""
    text, phrase = unicodedata.normalize("NFC", text), unicodedata.normalize("NFC", phrase)
    start = -1
    while (start := text.find(phrase, start + 1)) >= 0:
        end = start + len(phrase)
        before, after = text[start - 1 : start] if start else "", text[end : end + 1]
        if not _joined(before, phrase[0], joiners) and not _joined(phrase[-1], after, joiners):
            return True
    return False


def letters_of(text: str) -> str:
    """The text's words, with single spaces between them and no punctuation."""
    kept = (c if _is_letter(c) else " " for c in unicodedata.normalize("NFC", text))
    return " ".join("".join(kept).split())


def _joined(left: str, right: str, joiners: str) -> bool:
    if not left or not right:
        return False
    if unicodedata.category(right)[0] == "M":
        return _is_letter(left)
    return all((c in joiners or _is_letter(c)) and not _UNSPACED.match(c) for c in (left, right))


def _is_letter(character: str) -> bool:
    """Digits count, and so do the marks with which many scripts write their vowels."""
    return unicodedata.category(character)[0] in "LMN"
