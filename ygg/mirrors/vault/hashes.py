"""Telling what ygg wrote in a note from what a person did, when the memory's texts are gone.

While a memory lives, ygg keeps short hashes of its texts, their lines, its properties and its
note's path. They are dropped with its notes.
"""

import re
from collections.abc import Collection, Iterable
from hashlib import sha256
from pathlib import Path

from ygg.mirrors.vault import files, index, markdown, versions
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.system.text import digest_of
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

TOPIC = "note_marks"
_DIGITS = 8
_LINE, _PROPERTY = "l", "p"
# A text is searched for between any two of this many places, at one hash for each pair.
_MOST_PLACES = 400
_WORD = re.compile(r"\w+|\S")
_WHOLE_LINE = re.compile(r"(?m)^.*\S")


def texts_in(held: Iterable[Change]) -> set[str]:
    texts = (change.set.get(TEXT_FIELD) for change in held)
    return {markdown.plain(text) for text in texts if isinstance(text, str)}


def of_texts(held: Collection[Change]) -> tuple[str, ...]:
    """With those of their lines, and of the properties that a note shows now."""
    texts, fields = texts_in(held), versions.fields_of(held)
    lines = {line for text in texts for line in _WHOLE_LINE.findall(text)} - texts
    shown = [
        *((name, fields[name]) for name in versions.NAMES),
        *((name, "true") for name in versions.FLAGS if fields[name]),
        *(("tags", markdown.tag_name(tag)) for tag in versions.tags_in(fields)),
    ]
    return (
        *sorted(map(_hash, texts)),
        *sorted(_LINE + _hash(line) for line in lines),
        *sorted(_of_property(name, value) for name, value in shown if texts),
    )


def has_property(known: Collection[str], name: str, value: str) -> bool:
    """An earlier release kept no hashes of properties. Then every property counts as ygg's."""
    return _of_property(name, value) in known or not any(each[0] == _PROPERTY for each in known)


def without_text(body: str, known: Collection[str], *, within_lines: bool = False) -> str:
    """Takes out a whole text if there is one, and otherwise each line that a text had."""
    known = set(known)
    if span := find_text(body, known, within_lines=within_lines):
        return body[: span[0]] + body[span[1] :]

    def is_ours(line: str) -> bool:
        return not known.isdisjoint([_hash(line.rstrip()), _LINE + _hash(line.rstrip())])

    return "\n".join(line for line in body.split("\n") if not is_ours(line))


def find_text(
    body: str, known: Collection[str], *, within_lines: bool = False
) -> tuple[int, int] | None:
    """The start and the end of the longest of the memory's texts that stands whole in the body."""
    spans = [line.span() for line in _WHOLE_LINE.finditer(body)]
    if within_lines and len(words := [word.span() for word in _WORD.finditer(body)]) < _MOST_PLACES:
        spans += words
    starts, ends = (sorted({span[side] for span in spans}) for side in (0, 1))
    found = []
    for start in starts[: _MOST_PLACES**2 // (len(ends) + 1) + 1]:
        hashed, reached = sha256(), start
        for end in (end for end in ends if end > start):
            hashed.update(body[reached:end].encode(errors="surrogatepass"))
            reached = end
            if hashed.hexdigest()[:_DIGITS] in known:
                found.append((start, end))
    return max(found, key=lambda span: span[1] - span[0], default=None)


def of_path(path: Path) -> str:
    return index.file_id(str(path))[:_DIGITS]


def holds_text(path: Path, known: Collection[str]) -> bool:
    note = files.read_note(path)
    return _hash(markdown.text_below_heading(note) or markdown.plain(note.body)) in known


def _of_property(name: str, value: str) -> str:
    return _PROPERTY + _hash(f"{name} {value}")


def _hash(text: str) -> str:
    return digest_of(text)[:_DIGITS]


def saved(db: Db, key: str) -> list[str]:
    """Those kept for notes that no index lists: materialized ones, and those of former vaults."""
    return list(state.get(db, TOPIC, key) or ())


def save(db: Db, key: str, new: Iterable[str]) -> None:
    state.put(db, TOPIC, key, sorted({*saved(db, key), *new}))
