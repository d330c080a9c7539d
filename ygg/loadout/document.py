"""A Markdown file as lines that keep their own bytes, and as a parser sees it."""

import functools
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ygg.domain import frontmatter
from ygg.domain.jsontype import Json
from ygg.loadout import model
from ygg.system.files import textfiles

# The line ends that Markdown knows. str.splitlines knows more.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Markup inside a block is parsed only on demand: a prompt may be waiting for a topic's headings.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")


class Heading(NamedTuple):
    line: int
    level: int
    text: str


class Document:
    def __init__(self, content: bytes, name: object = "the instruction file") -> None:
        self.content, self._name = content, name
        self._link_definitions: Json = {}
        text, self.encoding = textfiles.decode_for_edit(content)
        self.raw: list[str] = _LINE.findall(text)
        """The lines with their ends, from which `encode` gives the same bytes back."""
        readable = textfiles.well_formed(textfiles.decode_prose(content))
        self.lines = [line.removesuffix("\n") for line in _LINE.findall(readable)]
        ends = [line[len(line.rstrip("\r\n")) :] for line in self.raw]
        self.newline = max(("\n", "\r\n", "\r"), key=ends.count)

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(model.read_bytes(path), path)

    def encode(self, raw: Iterable[str]) -> bytes:
        if not textfiles.is_editable(self.content):
            message = f"{self._name} was left alone: {textfiles.NOT_EDITABLE}"
            raise model.LoadoutError("WOULD_LOSE_TEXT", message)
        return textfiles.encode("".join(raw), self.encoding)

    def written(self, lines: Iterable[str]) -> list[str]:
        """New lines in the form of `raw`, with this file's line ends."""
        return [line + self.newline for line in lines]

    @property
    def tokens(self) -> int:
        return model.tokens_of("".join(self.raw))

    @property
    def line_count(self) -> int:
        return 1 + sum(line.endswith(("\n", "\r")) for line in self.raw)

    @functools.cached_property
    def note(self) -> frontmatter.Note:
        return frontmatter.split("".join(line + "\n" for line in self.lines), stacked=True)

    @property
    def body_start(self) -> int:
        return len(self.lines) - self.note.body.count("\n")

    @functools.cached_property
    def parsed(self) -> list[Token]:
        # Blank lines stand in for the front matter, whose last line would underline a heading.
        # A Mac keyboard easily slips a no-break space in after the #.
        body = self.note.body.replace("\xa0", " ")
        return _BLOCKS.parse("\n" * self.body_start + body, self._link_definitions)

    def headings(self) -> list[Heading]:
        """Those of the document itself, not of a quotation or a list in it."""
        return [
            Heading(token.map[0], int(token.tag[1]), " ".join(inline.content.split()))
            for token, inline in pairwise(self.parsed)
            if token.type == "heading_open" and token.level == 0 and token.map
        ]

    def lines_in(self, *kinds: str, opening: str = "") -> set[int]:
        blocks = (token for token in self.parsed if token.content.lstrip().startswith(opening))
        spans = (token.map for token in blocks if token.type in kinds and token.map)
        return {line for start, end in spans for line in range(start, end)}

    def prose(self, start: int, end: int) -> Iterator[tuple[str, str]]:
        """The kind of each block of text between those lines, and its text without markup."""
        for opening, token in pairwise(self.parsed):
            if token.type == "inline" and token.map and start <= token.map[0] < end:
                yield (
                    opening.type.removesuffix("_open"),
                    plain(token.content, self._link_definitions),
                )


def plain(markdown: str, link_definitions: Json | None = None) -> str:
    (inline,) = _INLINE.parseInline(markdown, link_definitions)
    shown = ("text", "code_inline", "image")
    pieces = (
        child.content if child.type in shown else " " if child.type.endswith("break") else ""
        for child in inline.children or ()
    )
    return " ".join("".join(pieces).split())
