"""Scores a text against a query, in any script, without regard to case or accents."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words, and
# Korean joins particles to them.
_UNSPACED = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]+)")


def terms_of(query: str) -> set[str]:
    """Its words. Where a script does not mark them, each pair of characters counts as one."""
    query = _folded(query)
    spaced = "".join(" " if unicodedata.category(c).startswith("P") else c for c in query)
    terms = set(_UNSPACED.sub(" ", spaced).split())
    for run in _UNSPACED.findall(spaced):
        terms.update(run[at : at + 2] for at in range(max(len(run) - 1, 1)))
    return terms or set(query.split())


def score(terms: set[str], text: str) -> int:
    """The length of the terms that occur in the text, so that a long word outweighs "a"."""
    text = _folded(text)
    return sum(len(term) for term in terms if term in text)


def _folded(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
