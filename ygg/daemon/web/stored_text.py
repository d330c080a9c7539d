"""Stored text for the page. It is shown as it was written, and no HTML is ever made.

Memories are about code, where a star, a hash or an indent is far more often meant than Markdown is.
So pieces only say how to set the text, and together they always spell all of it.
"""

import re
from collections.abc import Iterator
from typing import Literal

from ygg.domain.markup import FENCED
from ygg.system.text import CUT_MARK, printable

Piece = tuple[Literal["text", "link", "code"], str]
"""Code is a whole fenced block, with its fences."""

# Enough to fill a list row's two lines in the widest window.
_PREVIEW_CHARS = 320
# What those two lines hold in the narrowest one, and how much of it may precede a match.
_SURELY_SHOWN_CHARS, _LEAD_CHARS = 70, 30
# Unicode tag characters are invisible to a person, but a model reads them as letters.
_TAG_CHARACTERS = re.compile("[\U000e0000-\U000e007f]")
# It ends at a quote, and at Chinese or Japanese text, which follows without a space.
_ADDRESS = re.compile(
    r"\bhttps?://[^\W_](?:(?![\u2e80-\u9fff])[\w!#-&(-;=?@~\[\]])*", re.IGNORECASE
)
_AFTER_AN_ADDRESS = ".,;:!?*"


def visible(text: str) -> str:
    """With the characters that hide or reorder text spelled out."""
    return _TAG_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], printable(text))


def pieces(text: str) -> list[Piece]:
    text, done, found = visible(text), 0, list[Piece]()
    for block in FENCED.finditer(text):
        end = block.end() + text.startswith("\n", block.end())
        found += [*_with_links(text[done : block.start()]), ("code", text[block.start() : end])]
        done = end
    return [piece for piece in (*found, *_with_links(text[done:])) if piece[1]]


def preview(text: str, focus: int = 0) -> str:
    """The start of the text, or from just before a later `focus`."""
    start = text.strip()
    if focus > _SURELY_SHOWN_CHARS:
        lead = text[focus - _LEAD_CHARS : focus]
        start = CUT_MARK + lead[lead.find(" ") + 1 :] + text[focus:].rstrip()
    return visible(start[:_PREVIEW_CHARS] + CUT_MARK * (len(start) > _PREVIEW_CHARS))


def _with_links(text: str) -> Iterator[Piece]:
    done = 0
    for found in _ADDRESS.finditer(text):
        address = found[0].rstrip(_AFTER_AN_ADDRESS)
        for opening, closing in ("()", "[]"):
            if address.count(closing) > address.count(opening):
                address = address[: address.rindex(closing)].rstrip(_AFTER_AN_ADDRESS)
        yield from (("text", text[done : found.start()]), ("link", address))
        done = found.start() + len(address)
    yield "text", text[done:]
