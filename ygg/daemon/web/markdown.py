"""Markdown as a tree of plain data, from which the page builds elements. No HTML is ever made.

A node is a string, or `[tag, attributes, *children]`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ygg.system.terminal import CUT_MARK, printable

Node = str | list[Any]

# Enough to fill a list row's two lines in the widest window.
_PREVIEW_CHARS = 320
# Past either of these a text is shown as it is. With more marks, parsing can take the daemon
# seconds; a little deeper, the parser silently drops text.
_MAX_MARKS = 8000
_MAX_DEPTH = 16
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Unicode tag characters are invisible to a person, but a model reads them as letters.
_TAG_CHARACTERS = re.compile("[\U000e0000-\U000e007f]")
# Most memories are a plain sentence, and parsing is most of what a row costs.
_MAY_BE_MARKUP = re.compile(r"^[-+#>\d]|[\n\r`*_~\[<&\\]")
_KEPT_IN_PREVIEW = ("code", "em", "s", "strong")

# A reference definition is drawn as nothing, which would hide text that an agent still reads.
# Joining texts would lose how an escape was written.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["reference", "text_join"])
)


def visible(text: str) -> str:
    """With the characters that hide or reorder text spelled out."""
    return _TAG_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], printable(text))


def render(text: str) -> list[Node]:
    if len(_MAY_BE_MARKUP.findall(text)) <= _MAX_MARKS:
        with suppress(RecursionError):
            return _tree(_PARSER.parse(text))
    return [["pre", {}, visible(text)]]


def preview(text: str) -> list[Node]:
    """The start of the text, as one line with no links."""
    start = text.strip()
    if len(start) > _PREVIEW_CHARS:
        start = start[:_PREVIEW_CHARS] + CUT_MARK
    nodes = list(_flatten(render(start))) if _MAY_BE_MARKUP.search(start) else []
    return nodes if any(node != " " for node in nodes) else [visible(start)]


def _tree(tokens: Sequence[Token]) -> list[Node]:
    open_nodes: list[list[Any]] = [[]]
    for token in tokens:
        if token.hidden:
            continue
        if token.markup == "__":  # Here that is far more often `__init__` than bold.
            open_nodes[-1].append(token.markup)
        elif token.nesting > 0:
            open_nodes[-1].append(node := _opening(token))
            open_nodes.append(node)
            if len(open_nodes) > _MAX_DEPTH:
                raise RecursionError
        elif token.nesting < 0:
            open_nodes.pop()
        else:
            open_nodes[-1] += _leaves(token)
    return open_nodes[0]


def _opening(token: Token) -> list[Any]:
    if token.tag == "a":
        return _link(str(token.attrs["href"]))
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _link(address: str) -> list[Any]:
    return ["a", {"href": address}] if _FOLLOWABLE.match(address) else ["span", {"title": address}]


def _leaves(token: Token) -> list[Node]:
    match token.type:
        case "inline":
            return _tree(token.children or [])
        case "text_special":  # As written: `\.` is more often a path or a pattern than an escape.
            return [visible(token.markup)]
        case "code_inline":
            return [["code", {}, visible(token.content)]]
        case "fence" | "code_block":
            return [["pre", {}, visible(token.content)]]
        case "softbreak" | "hardbreak" | "hr":
            return [[token.tag, {}]]
        case "image":
            return [[*_link(str(token.attrs["src"])), visible(f"[image: {token.content}]")]]
    return [visible(token.content)] if token.content else []


def _flatten(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, str):
            yield node
            continue
        tag, _, *children = node
        if tag in _KEPT_IN_PREVIEW:
            yield [tag, {}, *_flatten(children)]
        elif tag in ("a", "span"):
            yield from _flatten(children)
        elif tag == "pre":
            yield from (["code", {}, children[0].strip()], " ")
        elif re.fullmatch(r"h\d", tag):
            yield from (["strong", {}, *_flatten(children)], " ")
        else:
            yield from (" ", *_flatten(children), " ")
