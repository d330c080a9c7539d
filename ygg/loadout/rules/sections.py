"""The parts of an instruction file: its sections, the Rules Index, and the block of memories."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model
from ygg.loadout.document import Document, plain
from ygg.system.files import textfiles

PREAMBLE, GENERATED, LOOSE = "(preamble)", "(generated block)", "(after a generated block)"
_BEGINS = re.compile(r"\s*<!--(?=.*?\b(?:begin|start)\b)", re.I)
_ENDS = re.compile(r"\s*<!--(?=.*?\bend\b)", re.I)

# The table by which an agent with no hook finds the rule files.
TABLE_HEADING = "Rules Index"
# Short, since it is loaded on every prompt.
TABLE_OPENING = (
    f"## {TABLE_HEADING}",
    "",
    "Read a topic's file before you work on it.",
    "",
    "| Topic | Keywords | Priority | File |",
    "|-|-|-|-|",
)
_TABLE_COLUMNS = re.compile(r"\|\s*Topic\s*\|\s*Keywords\s*\|\s*Priority\s*\|\s*File\s*\|")

# The block of `ygg export-native`. No copy may hold its text, or a delete would miss it.
_MEMORIES_BEGIN, _MEMORIES_END = "<!-- ygg:begin", "<!-- ygg:end -->"


class Section(NamedTuple):
    heading: str
    level: int
    """0 for text under no heading of its own."""
    start: int
    end: int
    """Before the blank lines that follow it."""
    stop: int
    """Where the next one starts."""
    content: str
    chapter: str
    """The level 1 heading above it, unless that is the file's title."""

    @property
    def lines(self) -> int:
        return self.end - self.start

    @property
    def tokens(self) -> int:
        return model.tokens_of(self.content)

    @property
    def title(self) -> str:
        return plain(self.heading)

    def as_json(self) -> Json:
        return {
            "heading": self.heading,
            "level": self.level,
            "startLine": self.start,
            "endLine": self.end,
            "content": self.content,
            "lines": self.lines,
            "tokens_est": self.tokens,
        }


def sections_of(document: Document) -> list[Section]:
    """Together they cover every line."""
    starts = _starts(document)
    lines = sorted(starts)
    sections, chapter = [], ""
    for start, stop in zip(lines, [*lines[1:], len(document.lines)], strict=True):
        heading, level = starts[start]
        end = stop
        while heading != PREAMBLE and end > start + 1 and not document.lines[end - 1].strip():
            end -= 1
        if level == 1:
            chapter = heading
        if stop > start:
            content = "\n".join(document.lines[start:end])
            sections.append(Section(heading, level, start, end, stop, content, chapter))
    return sections


def _starts(document: Document) -> dict[int, tuple[str, int]]:
    starts = {0: (PREAMBLE, 0)}
    blocks = _generated_blocks(document)
    for block in blocks:
        after = range(block.stop, len(document.lines))
        if loose := next((line for line in after if document.lines[line].strip()), None):
            starts[loose] = (LOOSE, 0)
    starts |= {block.start: (GENERATED, 0) for block in blocks}
    headings = [each for each in document.headings() if not any(each.line in b for b in blocks)]
    under_level_2 = False
    for place, (line, level, text) in enumerate(headings):
        is_title = level == 1 and place == 0
        if level <= 2:
            under_level_2 = level == 2
        if (level <= 2 and not is_title) or (level == 3 and not under_level_2):
            starts[line] = (text, level)
    return starts


def _generated_blocks(document: Document) -> list[range]:
    """From a comment that says begin to one that says end. Their tool must find them in place."""
    blocks, begun = [], None
    for line in sorted(document.lines_in("html_block")):
        if begun is None and _BEGINS.match(document.lines[line]):
            begun = line
        elif begun is not None and _ENDS.match(document.lines[line]):
            blocks.append(range(begun, line + 1))
            begun = None
    return blocks


def table_row(topic: str, keywords: Sequence[str], priority: str, path: str) -> str:
    cells = [topic, ", ".join(keywords), priority, f"`{path}`"]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def find_table(document: Document) -> tuple[Section, int] | None:
    """The section that holds the table, and the line after its last row."""
    tables = [token.map for token in document.parsed if token.type == "table_open" and token.map]
    for section in sections_of(document):
        for start, end in tables if section.heading == TABLE_HEADING else ():
            if section.start < start < section.end and _TABLE_COLUMNS.match(document.lines[start]):
                rows = [line for line in range(start, end) if "|" in document.lines[line]]
                return section, rows[-1] + 1
    return None


def without_memories(content: bytes) -> bytes:
    """With nothing between the marks of ygg's block."""
    return with_memories_of(content, b"")


def with_memories_of(content: bytes, source: bytes) -> bytes:
    """With what stands between the marks in `source`."""
    document, other = Document(content), Document(source)
    if (inside := _memory_lines(document)) is None or not textfiles.is_editable(content):
        return content
    lines = list(document.raw)
    lines[inside] = other.raw[_memory_lines(other) or slice(0)]
    return document.encode(lines)


def _memory_lines(document: Document) -> slice | None:
    fenced, start = document.lines_in("fence"), None
    for number, line in enumerate(document.lines):
        if number not in fenced and line.lstrip().startswith(_MEMORIES_BEGIN):
            start = number + 1
        elif start is not None and line.lstrip().startswith(_MEMORIES_END):
            return slice(start, number)
    return None
