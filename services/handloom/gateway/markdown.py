"""CommonMark with tables, as a tree from which the console makes elements. It is never markup."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from handloom_contracts.values import Value

# With these rules off, HTML, links and images stay as they were written.
_INERT = ["html_block", "html_inline", "link", "image", "autolink", "reference"]
_PARSER = MarkdownIt("js-default").disable(_INERT)
_WITHOUT_TABLES = MarkdownIt("js-default").disable([*_INERT, "table"])
_DEEPEST = 40
"""Emphasis can nest without limit, and neither JSON nor a page can."""


class Element(Value):
    tag: str
    children: list["Element | str"]
    start: int | None = None
    """The first number of an ordered list."""
    align: str | None = None
    """Of a table's cell."""


def render(text: str) -> list[Element | str]:
    parser = _PARSER if _most_cells(text) <= len(text) else _WITHOUT_TABLES
    return _nest(parser.parse(text))


def _most_cells(text: str) -> int:
    """A table's short rows are filled out, so a small text could make millions of cells."""
    cells = columns = 0
    for line in re.split(r"\r\n?|\n", text):
        if not line.strip(" \t"):
            columns = 0
        elif not line.strip(" \t>|:-"):
            columns = max(columns, line.count("|"))
        cells += columns
    return cells


def _nest(tokens: list[Token]) -> list[Element | str]:
    open_: list[list[Element | str]] = [[]]
    for token in tokens:
        if token.hidden:
            continue
        if token.nesting < 0:
            open_.pop()
        elif not token.nesting:
            open_[-1] += _leaf(token)
        elif len(open_) > _DEEPEST:
            open_.append(open_[-1])
        else:
            start, style = token.attrs.get("start"), str(token.attrs.get("style", ""))
            element = Element(
                tag=token.tag,
                children=[],
                start=start if isinstance(start, int) else None,
                align=style.removeprefix("text-align:") or None,
            )
            open_[-1].append(element)
            open_.append(element.children)
    return open_[0]


def _leaf(token: Token) -> list[Element | str]:
    match token.type:
        case "inline":
            return _nest(token.children or [])
        case "fence" | "code_block":
            return [Element(tag="pre", children=[token.content.removesuffix("\n")])]
        case "code_inline" | "hr":
            return [Element(tag=token.tag, children=[token.content])]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case _:
            return [token.content]
