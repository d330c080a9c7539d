"""Markdown for notes about code. Where a mark may be plain text, it is shown as it was written."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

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


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Anything else stays text, so `handlers[name](event)` keeps its argument."""
        return bool(_FOLLOWABLE.match(url))


def parser() -> MarkdownIt:
    # A reference definition is drawn as nothing, which would hide text that an agent still reads.
    # Joining texts would lose how an escape was written.
    made = _Parser("commonmark", {"html": False}).enable("table")
    made.disable(["reference", "text_join", "emphasis"])
    made.inline.ruler.before("link", "emphasis_between_words", _emphasis)
    made.inline.ruler.before("escape", "continued_line", _continued_line)
    made.block.ruler.before("hr", "cron_line", _cron_line, {"alt": ["paragraph"]})
    return made


def drops_cells(tokens: Sequence[Token], text: str) -> bool:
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
