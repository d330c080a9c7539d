"""The files that a memory is about: naming them from a project's top, and seeing them change.

An anchor is a path with `/`, and a digest: of a file's content, FOLDER, or UNSEEN.
"""

import os
import re
import stat
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from ygg.errors import Refusal
from ygg.system.places.projects import Place

FOLDER = "folder"
UNSEEN = ""
"""Of a glob, and of a path that was not there. Such an anchor is never marked."""
CHANGED, GONE = "changed", "gone"
NOT_YET = "not here yet"
DIFFERS = "differs here"
"""Git did not say in time whether the checkout is ahead or behind."""
MAX_FILES = 64
_MAX_PATH_CHARACTERS = 1024
# Of a larger file only the start and the size count, so that a hook stays quick.
_HASHED_BYTES = 1024 * 1024
_DIGEST_DIGITS = 16
_MAX_FROM_TEXT = 8
_WORDS_TRIED = 64
_WORD = re.compile(r"[^\s`'\"<>|,;=*?]+")
_AROUND_PATH = re.compile(r"^[(\[{@]+|(?::\d|#L\d).*|[.:!)\]}]+$")
_GLOB_PART = re.compile(r"\*\*/|\*\*|[*?]|\{[^{}]*\}|[^*?{]+|\{")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# Each star can multiply the time that a match takes.
_MAX_STARS = 6


def is_glob(path: str) -> bool:
    """Brackets do not count: `[id].tsx` is a common file name."""
    return any(sign in path for sign in "*?{")


def covers(anchor: str, path: str) -> bool:
    """Whether the anchor is the file, a folder above it, or a glob that matches it."""
    if not is_glob(anchor):
        return f"{path}/".startswith(f"{anchor}/")
    return anchor.count("*") <= _MAX_STARS and bool(_pattern(anchor).fullmatch(path))


def given(path: str, place: Place | None) -> tuple[str, str]:
    """The anchor for a path that a caller names. Without a place, it counts from the top."""
    path = path.strip().replace("\\", "/")
    if len(path) > _MAX_PATH_CHARACTERS or "\0" in path:
        raise Refusal(f"a path must be text of at most {_MAX_PATH_CHARACTERS} characters")
    if place and (found := _existing(path, place)):
        return found
    if place and place.top and not (is_glob(path) and path[0] not in "./~"):
        name = relative(path, place)
    else:
        name = os.path.normpath(path).replace(os.sep, "/")
    if name is None or not _is_inside(name):
        raise Refusal("nothing was saved: a memory's files must be inside its project's folder")
    return name, UNSEEN


def in_text(text: str, place: Place) -> dict[str, str]:
    """The paths that the text names and that exist."""
    words = (word for word in _WORD.findall(text) if len(word) <= _MAX_PATH_CHARACTERS // 4)
    likely = dict.fromkeys(word for word in words if "/" in word or "." in word.rstrip("."))
    found: dict[str, str] = {}
    for word in list(likely)[:_WORDS_TRIED]:
        path = _AROUND_PATH.sub("", word)
        if len(found) < _MAX_FROM_TEXT and (anchor := _existing(path, place)):
            found.setdefault(*anchor)
    return found


def relative(path: str, place: Place) -> str | None:
    """From the project's top, for a path that is absolute or from the caller's folder."""
    whole = os.path.join(place.folder, os.path.expanduser(path))
    for plain in (os.path.normpath, os.path.realpath):
        try:
            return Path(plain(whole)).relative_to(plain(place.top)).as_posix()
        except (ValueError, OSError):
            # Resolving a path on another host would make Windows connect to it.
            if whole.startswith(("//", "\\\\")):
                break
    return None


def mark(top: str, path: str, digest: str) -> str:
    """CHANGED, GONE or nothing. `git_state.mark` also knows a checkout that is behind."""
    if digest == UNSEEN:
        return ""
    now = digest_at(top, path)
    return GONE if now is None else CHANGED if now not in (digest, UNSEEN) else ""


def digest_at(top: str, anchor: str) -> str | None:
    """None if nothing is there, and UNSEEN if it cannot be read or lies outside."""
    if not _is_inside(anchor):
        return UNSEEN
    path = os.path.join(top, anchor)
    try:
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode):
            return _hashed(path, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError:
        return UNSEEN
    return FOLDER if stat.S_ISDIR(found.st_mode) else UNSEEN


@lru_cache(maxsize=1024)
def _hashed(path: str, size: int, *_times: int) -> str:
    with open(path, "rb") as file:
        return digest_of(file.read(_HASHED_BYTES), size)


def digest_of(content: bytes, size: int) -> str:
    """Line ends do not count, so a checkout on Windows gives the same digest."""
    content = content[:_HASHED_BYTES].replace(b"\r\n", b"\n")
    rest = b"%d" % size if size > _HASHED_BYTES else b""
    return sha256(content + rest).hexdigest()[:_DIGEST_DIGITS]


def _existing(path: str, place: Place) -> tuple[str, str] | None:
    """Tried from the caller's folder, its package and the top."""
    if not place.top or "\0" in path:
        return None
    for start in dict.fromkeys((place.folder, os.path.join(place.top, place.package), place.top)):
        name = relative(path, place._replace(folder=start))
        if name and (digest := digest_at(place.top, name)):
            return name, digest
    return None


def _is_inside(path: str) -> bool:
    parts = path.replace("\\", "/").split("/")
    return parts[0] not in ("", ".", "~") and ".." not in parts and parts[0][1:2] != ":"


@lru_cache(maxsize=1024)
def _pattern(glob: str) -> re.Pattern[str]:
    """As in .gitignore, a glob with no `/` matches a name at any depth."""

    def translated(part: str) -> str:
        if part[0] == "{" and part[-1] == "}":
            return f"(?:{'|'.join(map(re.escape, part[1:-1].split(',')))})"
        return _WILDCARDS.get(part) or re.escape(part)

    parts = _GLOB_PART.findall(glob if "/" in glob else f"**/{glob}")
    return re.compile("".join(map(translated, parts)) + "(?:/.*)?")
