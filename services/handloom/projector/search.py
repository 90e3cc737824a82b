"""The form in which searched text and a search are compared."""

import re
import unicodedata

# Marks that people leave out when they type a word, or that its capitals drop. Those of other
# scripts, such as Devanagari's vowel signs, spell a different word and so stay.
_OPTIONAL = re.compile(
    r"[\u0300-\u036f"  # Latin, Greek and Cyrillic accents.
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points.
    r"\u0640\u064b-\u065f\u0670"  # Arabic vowel marks, and the stroke that stretches a word.
    r"\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"  # Invisible characters.
)


def words_of(text: str) -> list[str]:
    """What stands between the text's spaces, without its case, accents or width."""
    if not text.isascii():
        apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        # The capital of Turkish's dotless i is a plain I.
        text = unicodedata.normalize("NFC", _OPTIONAL.sub("", apart).replace("\u0131", "i"))
    return text.casefold().split()
