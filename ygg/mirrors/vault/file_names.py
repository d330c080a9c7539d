"""The names of notes and of their folders."""

import re
import sys
from pathlib import Path

from ygg.domain.memory import project_key
from ygg.system.text import normalise

_WORD = re.compile(r"[^\W_]+")
_TITLE_WORDS = 8
# With the folder, well inside Windows' 260 characters, and inside 255 bytes in any script.
_TITLE_CHARACTERS = 48
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)")


def short_id(key: str) -> str:
    return key[4:12]


def folder_name(project: str) -> str:
    name = _slug(project) or "project"
    return f"{name}-project" if _DEVICE.fullmatch(name) else name


def file_stem(key: str, text: str) -> str:
    """The first words of the text, and the start of the id."""
    return f"{_slug(text.lstrip().partition(chr(10))[0]) or 'note'}-{short_id(key)}"


def _slug(text: str) -> str:
    words = _WORD.findall(project_key(text[: 8 * _TITLE_CHARACTERS]))[:_TITLE_WORDS]
    while len(words) > 1 and len("-".join(words)) > _TITLE_CHARACTERS:
        words.pop()
    slug = normalise("NFC", "-".join(words)[:_TITLE_CHARACTERS])
    encoding = sys.getfilesystemencoding()  # An old locale cannot spell every name.
    return slug.encode(encoding, "ignore").decode(encoding).strip("-")


def has_given_name(path: Path, key: str) -> bool:
    """Whether ygg chose this file name, for a vault's note or a materialized one."""
    ending = rf"-(?:{short_id(key)}|(?:ygg|loc|spm)-{key[4:8]}[0-9a-f]*)$"
    return bool(re.search(ending, path.stem))
