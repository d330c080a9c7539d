"""Recognising what ygg itself wrote, so that it is never learned again."""

import re

from ygg.domain.memory import MEMORY_KIND
from ygg.importers.record import Row, as_object
from ygg_sync import change as change_format
from ygg_sync.change import InvalidChange

BACKUP_FORMAT = "ygg-export"
ID = re.compile(rf"\b{MEMORY_KIND}[0-9a-f]{{32}}\b")

MARKED = re.compile(r"<!--\s*ygg:")

_OPEN, _CLOSE = "(?:<|&lt;|&amp;lt;)", "(?:>|&gt;|&amp;gt;)"
_FRAMES = ("ygg-context", "recalled-memory")
_GENERATED = (re.compile(r"<!--\s*ygg:begin"), re.compile(r"<!--\s*ygg:end\s*-->"))
_LINE = re.compile(r"^[ \t>*_]*+(?:\[ygg\]|🌳 from memory\b).*+\n?", re.M)
_SIGN = re.compile(r"ygg|recalled-memory|🌳")

Span = tuple[re.Pattern[str], re.Pattern[str]]


def element(name: str) -> Span:
    """The two tags, also as hosts store them after escaping HTML."""
    return re.compile(rf"{_OPEN}{name}(?![\w-])"), re.compile(f"{_OPEN}/{name}{_CLOSE}")


_SPANS = (*map(element, _FRAMES), _GENERATED)


def strip(text: str) -> str:
    if not _SIGN.search(text):
        return text
    for span in _SPANS:
        text = without(span, text)
    return _LINE.sub("", text)


def without(span: Span, text: str) -> str:
    """Removes each span. An unclosed tag starts one only if it begins a line (a cut transcript)."""
    opening, closing = span
    kept, at, can_close = [], 0, True
    for start in opening.finditer(text):
        if start.start() < at or text[start.start() - 1 : start.start()] == "`":
            continue
        end = closing.search(text, start.end()) if can_close else None
        can_close = bool(end)
        if end or start.start() == 0 or text[start.start() - 1] == "\n":
            kept.append(text[at : start.start()])
            at = end.end() if end else len(text)
    return "".join(kept) + text[at:]


def is_backup(first_line: str) -> bool:
    if backup_header(first_line):
        return True
    try:
        change_format.parse(first_line.strip().encode(errors="replace"))
    except InvalidChange:
        return False
    return True


def backup_header(line: str) -> Row:
    """Empty if the line is none."""
    return found if (found := as_object(line)).get("format") == BACKUP_FORMAT else Row()
