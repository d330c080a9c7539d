"""Splitting a Markdown note into its YAML front matter and its body."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MAX_DEPTH = 8
MAX_BLOCKS = 4
IGNORED = "ygg_ignore"
"""A note with this property never becomes a memory."""
_OPENING = re.compile(r"---[ \t]*\n")
CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M)
_KEY = r"""(?:\w[\w .$/-]{0,63}|"[^"\n]*"|'[^'\n]*')[ \t]*:(?=\s|\Z)"""
_STARTS_WITH_KEY = re.compile(rf"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+{_KEY}")
_ENTRY_START = re.compile(rf"^(?={_KEY})", re.M)
_PROPERTY_NAME = re.compile(r"[a-z][\w-]*")
_TAGS_ENTRY = re.compile(r"^tags?:.*\n(?:[ \t]*-.*\n)*", re.M)
# YAML would take `tags: #a #b` for a comment.
_BARE_TAGS = re.compile(r"""^(tags?: +(?!.*\n[ \t]*-)|[ \t]*- +)((?:#[^\s"\\]++[ ,]*+)++)$""", re.M)


class Note(NamedTuple):
    fields: dict[str, Any]
    """Every scalar is text, so `1.10` and `off` stay as written. A blank one is ""."""
    body: str
    """Exactly what follows the closing line; the whole text if there is no front matter."""
    broken: bool
    """The YAML is invalid or never closed. `fields` then holds what could be read key by key."""


def split(text: str, *, stacked: bool = False) -> Note:
    """Takes LF line ends, as `textfiles` gives them. `stacked` also reads further blocks."""
    return list(layers(text))[-1] if stacked else _first_block(text)


def layers(text: str) -> Iterator[Note]:
    """The note after each of its blocks: plugins put their own on top. A later block's keys win."""
    yield (note := _first_block(text))
    for _ in range(MAX_BLOCKS - 1) if note.body != text else ():
        below = _first_block(note.body.lstrip("\n"))
        if not below.fields:
            return
        # Prose between two rulers can start like a key, and is then no valid YAML.
        if below.broken and not all(map(_PROPERTY_NAME.fullmatch, below.fields)):
            return
        yield (note := Note(note.fields | below.fields, below.body, note.broken or below.broken))


def _first_block(text: str) -> Note:
    opening = _OPENING.match(text)
    if not opening:
        return Note({}, text, False)
    has_keys = bool(_STARTS_WITH_KEY.match(text, opening.end()))
    closing = CLOSING.search(text, opening.end())
    if not closing:
        return Note({}, text, has_keys)
    block, body = text[opening.end() : closing.start()], text[closing.end() :]
    block = _TAGS_ENTRY.sub(lambda entry: _BARE_TAGS.sub(r'\1"\2"', entry[0]), block)
    fields = _mapping(block) if block.strip() else {}
    if fields is None and not has_keys:  # Prose between two rulers.
        return Note({}, text, False)
    return Note(_salvage(block) if fields is None else fields, body, fields is None)


def listed(value: object) -> list[str]:
    """A property as a list of texts: from a list, a comma string, or a JSON array in a string."""
    if isinstance(value, str):
        try:
            items = json.loads(value) if value.lstrip().startswith("[") else value.split(",")
        except (ValueError, RecursionError):
            items = value.strip("[] ").split(",")
    else:
        items = value if isinstance(value, list) else []
    texts = (str(item).strip() for item in items if isinstance(item, str | int | float))
    return [text for text in texts if text]


def _salvage(block: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for entry in _ENTRY_START.split(block):
        key, colon, value = entry.partition(":")
        if colon:
            fields |= _mapping(entry) or {key.strip(): value.strip()}
    return fields


def _mapping(block: str) -> dict[str, Any] | None:
    """Built from parser events, so YAML tags, aliases and deep nesting can do no harm."""
    open_nodes: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(block, _LOADER):
            if isinstance(event, yaml.AliasEvent) or len(open_nodes) > _MAX_DEPTH:
                return None
            if isinstance(event, yaml.ScalarEvent):
                open_nodes[-1].append(event.value)
            elif isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append([])
            elif isinstance(event, yaml.SequenceEndEvent):
                items = open_nodes.pop()
                open_nodes[-1].append(items)
            elif isinstance(event, yaml.MappingEndEvent):
                items = open_nodes.pop()
                open_nodes[-1].append(dict(zip(items[::2], items[1::2], strict=True)))
    except (yaml.YAMLError, TypeError, UnicodeError):  # TypeError: a key that is no scalar.
        return None
    documents = open_nodes[0]
    return documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else None
