"""A note's text: writing front matter that reads back exactly, and changing it in place."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from ygg.domain import frontmatter
from ygg.domain.memory import MEMORY_KIND
from ygg.system.files import textfiles

Value = str | bool | float | list[str]

# `id` may already mean something else in a person's own note.
ID_NAMES = ("ygg_id", "id")
_KEY = re.compile(MEMORY_KIND + "[0-9a-f]{32}")
_ID_LINE = re.compile(
    rf"""^[ \t]*["']?(?:ygg_)?id["']?[ \t]*:[ \t]*["']?({_KEY.pattern})\b""", re.M
)
_LOOSE_OPENING = re.compile(r"\s*(?:<{7}.*\n)?-+[ \t]*\n")
_NAME = re.compile(r"""["']?([^\s#"'-][^:\n]*?)["']?[ \t]*:(?:\s|$)""")
# What JSON leaves raw, and YAML refuses or reads as a line break.
_NOT_PLAIN = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_LINK_LINE = re.compile(r"""(?m)^[ \t]*- ["']\[\[.*[ -]([0-9a-f]{8})\]\]["']\r?\n""")
_HEADING = re.compile(r"\s*# [^\n]*: [^\n]*\n")
_LINE_END = re.compile(r"\r\n?")
_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")


def decode(raw: bytes) -> str:
    return textfiles.decode_prose(raw)


def encode(text: str, like: bytes) -> bytes:
    """With the line ends and encoding of `like`. In UTF-8 if the text would not read back so."""
    encoding = textfiles.encoding_of_prose(like)
    saved = text
    if "\r\n" in like[:512].decode(encoding, "ignore"):
        saved = text.replace("\r\n", "\n").replace("\n", "\r\n")
    with suppress(UnicodeEncodeError):
        if decode(content := textfiles.encode(saved, encoding)) == _LINE_END.sub("\n", text):
            return content
    return saved.encode(errors="replace")


def plain(text: str) -> str:
    """Without what saving a file changes: line ends, and blank lines at either end."""
    return _BLANK_LINES.sub("", _LINE_END.sub("\n", text)).rstrip(" \t\n")


def split(text: str) -> frontmatter.Note:
    """Front matter ends with the block that has the id. A memory's text may start like another."""
    for note in frontmatter.layers(text):
        if any(_KEY.fullmatch(str(note.fields.get(name))) for name in ID_NAMES):
            break
    return note


def key_in(text: str) -> str | None:
    """The memory that a note names, even if its front matter is broken."""
    found, at = _ID_LINE.match(text.lstrip()), 0
    for _ in range(frontmatter.MAX_BLOCKS):
        if found or not (opening := _LOOSE_OPENING.match(text, at)):
            break
        closing = frontmatter.CLOSING.search(text, opening.end())
        at = closing.end() if closing else len(text)
        found = _ID_LINE.search(text, opening.end(), at)
    return found[1] if found else None


def is_ignored(raw: bytes) -> bool:
    return frontmatter.IGNORED in split(decode(raw)).fields


def is_materialized(note: frontmatter.Note) -> bool:
    return {"scope", "confidence"} <= note.fields.keys() and "ygg_version" not in note.fields


def text_below_heading(note: frontmatter.Note) -> str | None:
    """The memory's text, if this has the form of a materialized note."""
    heading = _HEADING.match(note.body)
    if heading and "scope" in note.fields and "confidence" in note.fields:
        return plain(note.body[heading.end() :])
    return None


def iso_time(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(int(seconds), UTC).isoformat()
    except (OverflowError, OSError, ValueError):  # Written under a clock that was far off.
        return ""


def note(properties: Mapping[str, Value | None], body: str) -> str:
    entries = "".join(_entry(name, value) for name, value in properties.items())
    return f"---\n{entries}---\n\n{body}\n"


def with_properties(head: str, changed: Mapping[str, Value | None]) -> str:
    """`head` is front matter with its rulers. None removes a property; all other lines stay.

    Of several blocks, the last is ygg's.
    """
    start = [ruler.end() for ruler in frontmatter.CLOSING.finditer(head)][-2]
    opening, (*lines, closing) = head[: start - 1], head[start:].removesuffix("\n").split("\n")
    waiting, kept, is_replaced = dict(changed), [], False
    for line in lines:
        if name := _NAME.match(line):
            is_replaced = name[1] in changed
            if name[1] in waiting:
                kept.append(_entry(name[1], waiting.pop(name[1])))
        if not is_replaced or line.startswith("#"):
            kept.append(f"{line}\n")
    kept += (_entry(name, value) for name, value in waiting.items())
    return f"{opening}\n{''.join(kept)}{closing}\n"


def without_links_to(raw: bytes, short_ids: set[str]) -> bytes:
    """A link that ygg wrote names a note, and a note's name holds its first words."""
    text, encoding = textfiles.decode_for_edit(raw)
    key = _KEY.search(text)
    end = text.find("\n---", key.start() if key else 0) + 1
    head = _LINK_LINE.sub(lambda link: "" if link[1] in short_ids else link[0], text[:end])
    if head == text[:end]:
        return raw
    text = head + text[end:]
    if not encoding.startswith("utf-8"):  # Only UTF-8 can take undecoded bytes back.
        text = textfiles.well_formed(text)
    return textfiles.encode(text, encoding)


def _entry(name: str, value: Value | None) -> str:
    if value is None:
        return ""
    if isinstance(value, list) and value:
        return f"{name}:\n" + "".join(f"  - {_scalar(item)}\n" for item in value)
    return f"{name}: {_scalar(value)}\n"


def _scalar(value: Value) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return _NOT_PLAIN.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
