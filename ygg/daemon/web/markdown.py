"""Markdown as a tree of plain data, from which the page builds elements. No HTML is ever made.

A node is a string, or `[tag, attributes, *children]`. Memories are about code, so a sign that may
be plain text, like a star, is shown as it was written.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ygg.system.text import CUT_MARK, printable

Node = str | list[Any]

# Enough to fill a list row's two lines in the widest window.
_PREVIEW_CHARS = 320
# What those two lines hold in the narrowest one, and how much of it may precede a match.
_SURELY_SHOWN_CHARS, _LEAD_CHARS = 70, 30
# Past either of these a text is shown as it is. With more marks, parsing can take the daemon
# seconds; a little deeper, the parser silently drops text.
_MAX_MARKS = 8000
_MAX_DEPTH = 16
# Unicode tag characters are invisible to a person, but a model reads them as letters.
_TAG_CHARACTERS = re.compile("[\U000e0000-\U000e007f]")
# Most memories are a plain sentence, and parsing is most of what a row costs.
_MAY_BE_MARKUP = re.compile(r"^[-+#>\d]|[\n\r`*_~\[<&\\]")
_KEPT_IN_PREVIEW = ("code", "em", "s", "strong")
# It ends at a quote, and at Chinese or Japanese text, which follows without a space.
_ADDRESS = re.compile(
    r"\bhttps?://[^\W_](?:(?![\u2e80-\u9fff])[\w!#-&(-;=?@~\[\]])*", re.IGNORECASE
)
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
# CommonMark also takes the stars of `24*60*60`, `src/**/*.ts` and `char *a, int* b`, and the
# underscores of `__init__`. Here emphasis stands between words, and an underscore is never a mark.
_INNER = r"(?![\s/.])(?P<inner>(?:`[^`\n]*`|(?!MARK)[^`])+?)(?<![\s/])"
_SET_APART = rf"(?<![A-Za-z0-9/*~)\]])MARK(?![*~]){_INNER}MARK(?![A-Za-z0-9/*~])"
_EMPHASES = {
    "strong": re.compile(_SET_APART.replace("MARK", r"\*\*")),
    "s": re.compile(_SET_APART.replace("MARK", "~~")),
    "em": re.compile(
        r"(?<![^\s(\"])\*(?P<inner>[^\W_]+(?:[ '-][^\W_]+)*)\*(?=[.,;:!?)\"]*(?:\s|$))"
    ),
}
_CRON_LINE = re.compile(r"\*(?: +[*\d][*\d/,-]*){4}")


def visible(text: str) -> str:
    """With the characters that hide or reorder text spelled out."""
    return _TAG_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], printable(text))


def render(text: str) -> list[Node]:
    if len(_MAY_BE_MARKUP.findall(text)) <= _MAX_MARKS:
        with suppress(RecursionError):
            if not _drops_cells(tokens := _parser().parse(text), text):
                return _tree(tokens)
    return [["pre", {}, visible(text)]]


def preview(text: str, focus: int = 0) -> list[Node]:
    """One line with no links: the start of the text, or from just before a later `focus`."""
    start = text.strip()
    if focus > _SURELY_SHOWN_CHARS:
        lead = text[focus - _LEAD_CHARS : focus]
        start = CUT_MARK + lead[lead.find(" ") + 1 :] + text[focus:].rstrip()
    if len(start) > _PREVIEW_CHARS:
        start = start[:_PREVIEW_CHARS] + CUT_MARK
    nodes = list(_flatten(render(start))) if _MAY_BE_MARKUP.search(start) else []
    return nodes if any(node != " " for node in nodes) else [visible(start)]


def _tree(tokens: Sequence[Token]) -> list[Node]:
    open_nodes: list[list[Any]] = [[]]
    for token in tokens:
        if token.hidden:
            continue
        if token.nesting > 0:
            open_nodes[-1].append(node := _opening(token, open_nodes[-1]))
            open_nodes.append(node)
            if len(open_nodes) > _MAX_DEPTH:
                raise RecursionError
        elif token.nesting < 0:
            open_nodes.pop()
        elif token.type == "text" and not any(node[0] == "a" for node in open_nodes[1:]):
            open_nodes[-1] += _with_links(token.content)
        else:
            open_nodes[-1] += _leaves(token)
    return open_nodes[0]


def _opening(token: Token, parent: list[Any]) -> list[Any]:
    if token.tag == "a":
        return ["a", {"href": token.attrs["href"]}]
    if token.tag == "li" and parent[0] == "ol":  # A browser would count on, whatever was written.
        _, attributes, *earlier = parent
        is_in_step = int(token.info) == attributes.get("start", 1) + len(earlier)
        is_counted = not earlier or (is_in_step and not earlier[-1][1])
        return ["li", {} if is_counted else {"value": int(token.info)}]
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _with_links(text: str) -> list[Node]:
    nodes: list[Node] = []
    done = 0
    for found in _ADDRESS.finditer(text):
        address = found[0].rstrip(".,;:!?*")
        for opening, closing in ("()", "[]"):
            if address.count(closing) > address.count(opening):
                address = address[: address.rindex(closing)].rstrip(".,;:!?*")
        nodes += [visible(text[done : found.start()]), ["a", {"href": address}, address]]
        done = found.start() + len(address)
    return [node for node in (*nodes, visible(text[done:])) if node]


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
            return [["a", {"href": token.attrs["src"]}, visible(f"[image: {token.content}]")]]
    return [visible(token.content)] if token.content else []


def _flatten(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, str):
            yield node
            continue
        tag, _, *children = node
        if tag in _KEPT_IN_PREVIEW:
            yield [tag, {}, *_flatten(children)]
        elif tag == "a":
            yield from _flatten(children)
        elif tag == "pre":
            yield from (["code", {}, children[0].strip()], " ")
        elif re.fullmatch(r"h\d", tag):
            yield from (["strong", {}, *_flatten(children)], " ")
        else:
            yield from (" ", *_flatten(children), " ")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Anything else stays text, so `handlers[name](event)` keeps its argument."""
        return bool(_FOLLOWABLE.match(url))


@cache
def _parser() -> MarkdownIt:
    # A reference definition is drawn as nothing, which would hide text that an agent still reads.
    # Joining texts would lose how an escape was written.
    made = _Parser("commonmark", {"html": False}).enable("table")
    made.disable(["reference", "text_join", "emphasis"])
    made.inline.ruler.before("link", "emphasis_between_words", _emphasis)
    made.inline.ruler.before("escape", "continued_line", _continued_line)
    made.block.ruler.before("hr", "cron_line", _cron_line, {"alt": ["paragraph"]})
    return made


def _drops_cells(tokens: Sequence[Token], text: str) -> bool:
    """Whether a table's row is wider than its head. The parser leaves the rest out."""
    lines, width = re.split(r"\r\n?|\n", text), 0
    for token in tokens:
        width = 0 if token.type == "table_open" else width + (token.type == "th_open")
        if token.type == "tr_open" and token.map and width:
            cells = escapedSplit(lines[token.map[0]].lstrip("> \t").strip().strip("|"))
            if len(cells) > width:
                return True
    return False


def _emphasis(state: StateInline, silent: bool) -> bool:
    if silent or state.src[state.pos] not in "*~":
        return False
    for tag, pattern in _EMPHASES.items():
        if found := pattern.match(state.src, state.pos, state.posMax):
            limit = state.posMax
            state.push(f"{tag}_open", tag, 1)
            state.pos, state.posMax = found.span("inner")
            state.md.inline.tokenize(state)
            state.push(f"{tag}_close", tag, -1)
            state.pos, state.posMax = found.end(), limit
            return True
    return False


def _continued_line(state: StateInline, silent: bool) -> bool:
    """A shell command keeps the backslash that ends its line."""
    if not state.src.startswith("\\\n", state.pos):
        return False
    if not silent:
        state.pending += "\\"
    state.pos += 1
    return True


def _cron_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    start = state.bMarks[line] + state.tShift[line]
    if not _CRON_LINE.match(state.src, start, state.eMarks[line]):
        return False
    return silent or paragraph(state, line, end, silent)
