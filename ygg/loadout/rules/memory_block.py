"""The block of `ygg export-native`. No copy may hold its text, or a delete would miss it."""

from ygg.loadout.document import Document
from ygg.system.files import textfiles

_BEGIN, _END = "<!-- ygg:begin", "<!-- ygg:end -->"


def emptied(content: bytes) -> bytes:
    """With nothing between the block's marks."""
    return filled(content, b"")


def filled(content: bytes, source: bytes) -> bytes:
    """With what stands between the marks in `source`."""
    document, other = Document(content), Document(source)
    if (inside := _inside(document)) is None or not textfiles.is_editable(content):
        return content
    lines = list(document.raw)
    lines[inside] = other.raw[_inside(other) or slice(0)]
    return document.encode(lines)


def _inside(document: Document) -> slice | None:
    fenced, start = document.lines_in("fence"), None
    for number, line in enumerate(document.lines):
        if number not in fenced and line.lstrip().startswith(_BEGIN):
            start = number + 1
        elif start is not None and line.lstrip().startswith(_END):
            return slice(start, number)
    return None
