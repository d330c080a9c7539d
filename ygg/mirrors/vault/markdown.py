"""A note's text and name.

Front matter is written so that it reads back exactly, and is changed in place. Names of notes,
folders, tags and links are ones that Obsidian and every file system accept.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from ygg.domain import frontmatter, markup
from ygg.domain.memory import MEMORY_KIND
from ygg.errors import Refusal
from ygg.mirrors.vault.file_names import short_id
from ygg.system.files import textfiles

Value = str | bool | float | list[str]

# `id` may already mean something else in a person's own note.
ID_NAMES = ("ygg_id", "id")
VERSION = "ygg_version"
HAS_CONFLICT = "it holds git's conflict markers. Resolve the conflict, or indent them if meant"
_FLAG_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "null", "~")
_WIKILINK = re.compile(r"\[\[(.*?)\]\]")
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
_NOT_IN_TAGS = re.compile(r"[\s!-,.:-@\[-^`{-~\x00-\x1f]+")
_NOT_IN_LINKS = re.compile(r"[\[\]|#^\x00-\x1f\ud800-\udfff]")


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


def parse(raw: bytes) -> frontmatter.Note:
    text = textfiles.checked(decode(raw))
    note = split(text)
    named = key_in(text)
    if note.broken or (named and named not in map(note.fields.get, ID_NAMES)):
        if markup.has_conflict(text):
            raise Refusal(HAS_CONFLICT)
        raise Refusal("its front matter is not valid YAML between two lines of ---")
    return note


def name_in(note: frontmatter.Note, name: str) -> str | None:
    value = note.fields.get(name, "")
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else ""
    if not isinstance(value, str):
        raise Refusal(f"its {name} must be one name")
    return value if value.strip() else None


def flag_in(note: frontmatter.Note, name: str) -> bool:
    word = str(note.fields.get(name, "")).strip().lower()
    if word not in _FLAG_WORDS and word not in _NOTHING:
        raise Refusal(f"its {name} must be true or false")
    return _FLAG_WORDS.get(word, False)


def tags_in(note: frontmatter.Note) -> list[str]:
    value = note.fields.get("tags", [])
    if isinstance(value, str):
        value = [] if value in _NOTHING else value.replace(",", " ").split()
    if not isinstance(value, list) or not all(isinstance(tag, str) for tag in value):
        raise Refusal("its tags must be a list of names")
    return [tag for entry in value for tag in markup.tags_in(entry)]


def links_in(note: frontmatter.Note, relation: str) -> list[str]:
    """The insides of the links. Without quotes, YAML reads `[[name]]` as a list in a list."""

    def inside(value: object) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from inside(item)
        elif str(value) not in _NOTHING:
            yield from _WIKILINK.findall(str(value)) or [str(value)]

    return list(inside(note.fields.get(relation, "")))


def is_ignored(raw: bytes) -> bool:
    return frontmatter.IGNORED in split(decode(raw)).fields


def version_in(note: frontmatter.Note) -> str:
    return str(note.fields.get(VERSION, ""))


def heading(type: object, project: object) -> str:
    """The first line of a materialized note."""
    return " ".join(f"# {type}: {project}".split())


def is_materialized(note: frontmatter.Note) -> bool:
    return {"scope", "confidence"} <= note.fields.keys() and VERSION not in note.fields


def text_below_heading(note: frontmatter.Note) -> str | None:
    """The memory's text, if this has the form of a materialized note."""
    found = _HEADING.match(note.body)
    return plain(note.body[found.end() :]) if found and is_materialized(note) else None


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


def tag_name(name: str) -> str:
    return _NOT_IN_TAGS.sub(" ", name).strip().replace(" ", "-") or "_"


def link(key: str, target: str | None) -> str:
    """It always ends with the id, since Obsidian keeps a link's label when it renames a note."""
    short = short_id(key)
    if target is None or _NOT_IN_LINKS.search(target):
        return f"[[ygg-{short}]]"
    return f"[[{target}]]" if target.endswith(f"-{short}") else f"[[{target}|{target} {short}]]"
