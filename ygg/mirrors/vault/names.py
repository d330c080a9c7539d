"""Names for notes, folders, tags and links that Obsidian and every file system accept."""

import re
import sys

from ygg.domain.memory import project_key
from ygg.system.unicode import normalise

_WORD = re.compile(r"[^\W_]+")
_TITLE_WORDS = 8
# With the folder, well inside Windows' 260 characters, and inside 255 bytes in any script.
_TITLE_CHARACTERS = 48
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)")
_NOT_IN_TAGS = re.compile(r"[\s!-,.:-@\[-^`{-~\x00-\x1f]+")
_NOT_IN_LINKS = re.compile(r"[\[\]|#^\x00-\x1f\ud800-\udfff]")


def short_id(key: str) -> str:
    return key[4:12]


def folder(project: str) -> str:
    name = _slug(project) or "project"
    return f"{name}-project" if _DEVICE.fullmatch(name) else name


def stem(key: str, text: str) -> str:
    """The first words of the text, and the start of the id."""
    return f"{_slug(text.lstrip().partition(chr(10))[0]) or 'note'}-{short_id(key)}"


def tag(name: str) -> str:
    return _NOT_IN_TAGS.sub(" ", name).strip().replace(" ", "-") or "_"


def link(key: str, target: str | None) -> str:
    """It always ends with the id, since Obsidian keeps a link's label when it renames a note."""
    short = short_id(key)
    if target is None or _NOT_IN_LINKS.search(target):
        return f"[[ygg-{short}]]"
    return f"[[{target}]]" if target.endswith(f"-{short}") else f"[[{target}|{target} {short}]]"


def _slug(text: str) -> str:
    words = _WORD.findall(project_key(text[: 8 * _TITLE_CHARACTERS]))[:_TITLE_WORDS]
    while len(words) > 1 and len("-".join(words)) > _TITLE_CHARACTERS:
        words.pop()
    slug = normalise("NFC", "-".join(words)[:_TITLE_CHARACTERS])
    encoding = sys.getfilesystemencoding()  # An old locale cannot spell every name.
    return slug.encode(encoding, "ignore").decode(encoding).strip("-")
