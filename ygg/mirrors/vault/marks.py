"""Telling a deleted memory's notes from copies that a person changed, when its texts are gone.

A mark is a short hash of one of the memory's texts, or of its note's path. Marks are taken while
the memory lives, and dropped with its notes.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ygg.mirrors.vault import files, index, markdown, names
from ygg.system.digests import digest_of
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

_DIGITS = 8


def texts_in(held: Iterable[Change]) -> set[str]:
    texts = (change.set.get(TEXT_FIELD) for change in held)
    return {markdown.plain(text) for text in texts if isinstance(text, str)}


def of_texts(held: Iterable[Change]) -> tuple[str, ...]:
    return tuple(sorted(map(_mark, texts_in(held))))


def of_path(path: Path) -> str:
    return index.file_id(str(path))[:_DIGITS]


def holds_text(path: Path, known: Collection[str]) -> bool:
    note = markdown.split(markdown.decode(files.read(path)[0]))
    return _mark(markdown.text_below_heading(note) or markdown.plain(note.body)) in known


def has_given_name(path: Path, key: str) -> bool:
    """Whether ygg chose this file name, for a vault's note or a materialized one."""
    ending = rf"-(?:{names.short_id(key)}|(?:ygg|loc|spm)-{key[4:8]}[0-9a-f]*)$"
    return bool(re.search(ending, path.stem))


def _mark(text: str) -> str:
    return digest_of(text)[:_DIGITS]
