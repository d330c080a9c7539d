"""Finding every place where a conversation worked, from the paths that it named.

What a conversation says may come from any of them. So a place too many is the safe mistake: it
only keeps a text on this machine.
"""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote

from ygg.domain.tool_calls import CHANGING_FOLDER, FOLDER_ARGUMENTS, PATCH_HEADINGS
from ygg.importers.folders import around
from ygg.system.home import Home
from ygg.system.places import projects
from ygg.system.places.projects import BY_ORIGIN, Place
from ygg.system.places.remotes import plain_remote

# Checking this many paths on the disk takes about a second.
MOST_PATHS = 100_000
# Each may start git, and is held against every space's rules.
MOST_PLACES = 500
_LONGEST_PATH = 4096
_PATH_ARGUMENT = re.compile(r"(?i)path|file|dir|folder|cwd|root|uri$|include")
_COMMAND_ARGUMENT = re.compile(r"(?i)commands?|cmd|script|code|pattern")
# What goes into a file names paths that nobody visited.
_CONTENT_ARGUMENT = re.compile(r"(?i)content|diff|file_text|(?:old|new)_?(?:str|text|source).*")
_WORD = re.compile(
    r"""(?:\b[A-Za-z]:(?=[\\/]))?(?:"[^"\n]*"|'[^'\n]*'|\\ |[^\s;&|<>()\[\]`"'=,:])+"""
)
# Only these lines of a prompt can hold a path, and the others need not be kept.
_LINES_WITH_PATH = re.compile(r"^[^\n/\\]*+[/\\].*", re.M)
_QUOTED = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")
_PLAIN_NAME = re.compile(r"[^/\\~$%*.][^/\\*]*")
_BEFORE_PATH = re.compile(r"^(?:@|-[A-Za-z](?=[/~.]))")
_USER_FOLDER = re.compile(r"(?i)^(?:\$\{?(?:env:)?(?:home|userprofile)\b\}?|%userprofile%)")
_CLONE = re.compile(
    r"""\bclone\b[^\n;&|]{0,300}?\s["']?((?:\w+://|[\w.-]+@[\w.-]+:)[^\s"';&|)]+)"""
)


class Places(NamedTuple):
    found: list[Place]
    """One for each repository, and for each folder that is in none."""
    is_complete: bool


class Trail:
    """Notes what a conversation named while it is read. The disk is asked only for `places`."""

    def __init__(self) -> None:
        self._named: list[tuple[str, list[tuple[str, str]]]] = []
        """The host's folder, with texts that may hold paths and the names that they came under."""

    def note_folder(self, folder: str) -> None:
        self._named.append((folder, []))

    def note_prompt(self, folder: str, text: str) -> None:
        self._named.append((folder, [("prompt", "\n".join(_LINES_WITH_PATH.findall(text)))]))

    def note_call(self, folder: str, arguments: object) -> None:
        self._named.append((folder, list(_strings(arguments))))

    def places(self, home: Home) -> Places:
        search = _Search(self._named[0][0] if self._named else "")
        for folder, given in self._named:
            search.follow(folder, given)
        return search.places(home)


class _Search:
    def __init__(self, start: str) -> None:
        self._folders: dict[str, None] = {}
        self._cloned: dict[str, None] = {}
        self._seen: dict[str, bool] = {}
        listing = cache(_names_in)
        self._names_in = cache(lambda *folders: set[str]().union(*map(listing, folders)))
        self._is_complete = True
        self._start = self._here = self._entered = start
        self._hosts_folder = ""

    def follow(self, folder: str, given: list[tuple[str, str]]) -> None:
        if folder != self._hosts_folder:
            self._hosts_folder = folder
            self._here = self._entered = self._enter(folder, self._here)
        self._read_call(given)

    def places(self, home: Home) -> Places:
        found: dict[object, Place] = {}
        for folder in self._folders:
            if (name := projects.name_and_top(Path(folder))) not in found:
                if len(found) == MOST_PLACES:
                    return Places(list(found.values()), False)
                found[name] = projects.locate(folder, home=home, environ={})
        # The clone may be gone by now.
        cloned = [
            Place(remote.rpartition("/")[2], "", (remote,), BY_ORIGIN, is_checkout=True)
            for remote in self._cloned
        ]
        return Places([*found.values(), *cloned], self._is_complete)

    def _read_call(self, given: list[tuple[str, str]]) -> None:
        here = self._here
        for name, text in given:
            if name in FOLDER_ARGUMENTS:
                here = self._enter(text, self._here)
        for name, text in given:
            if _PATH_ARGUMENT.search(name):
                self._note(text, [here], is_surely_path=True)
            elif patched := [each for each in text.splitlines() if each.startswith(PATCH_HEADINGS)]:
                folders = [here]
                self._read_text(text.partition("*** ")[0], folders, is_command=True)
                for line in patched:
                    self._note(line.partition(": ")[2].strip(), folders, is_surely_path=True)
            elif _COMMAND_ARGUMENT.fullmatch(name):
                # In some hosts a `cd` lasts into the next command.
                self._read_text(text, [here, self._entered], is_command=True)
                self._cloned |= dict.fromkeys(map(plain_remote, _CLONE.findall(text)))
            else:
                self._read_text(text, [here], is_command=False)

    def _read_text(self, text: str, folders: list[str], *, is_command: bool) -> None:
        """Relative paths start at one of `folders`, to which each `cd` adds."""
        is_entering = False
        for written in _WORD.findall(text):
            # Most words of a script name no file. A cached listing saves a `stat` for each.
            is_plain = not is_entering and written.isidentifier() and written not in CHANGING_FOLDER
            if is_plain and not (is_command and written.casefold() in self._names_in(*folders)):
                continue
            quoted = ["".join(each) for each in _QUOTED.findall(written)]
            word = (_QUOTED.sub(r"\1\2", written) if quoted else written).replace("\\ ", " ")
            if is_entering and not word.startswith("-"):
                known = (each for each in folders if self._note(word, [each]))
                self._entered = self._enter(word, next(known, folders[0]))
                folders[:] = dict.fromkeys([self._entered, *folders[:2], *folders[-2:]])
            elif is_command:
                self._note(_BEFORE_PATH.sub("", word), folders)
            elif "/" in word or "\\" in word:
                self._note(_BEFORE_PATH.sub("", word).rstrip(".?!*"), folders)
            is_entering = is_command and (
                word in CHANGING_FOLDER or (is_entering and word.startswith("-"))
            )
            for inner in quoted:  # As in `bash -c "cd ../api && make"`.
                if _WORD.fullmatch(inner) is None or _QUOTED.search(inner):
                    self._read_text(inner, folders, is_command=is_command)

    def _enter(self, folder: str, start: str) -> str:
        path = self._absolute(folder, start)
        if path and not os.path.isfile(path):
            self._add(path)
        return path or start

    def _note(self, word: str, folders: list[str], *, is_surely_path: bool = False) -> bool:
        """Whether it names something that exists."""
        is_name = not is_surely_path and _PLAIN_NAME.fullmatch(word)
        if is_name and word.casefold() not in self._names_in(*folders):
            return False
        paths = list(filter(None, (self._absolute(word, folder) for folder in folders)))
        if any(self._look_at(path) for path in paths):
            return True
        # It may have been removed since, and a rule for its folder still applies. A word such as
        # /api/users, of which nothing exists, is no path.
        for path in paths[:1] if is_surely_path or word.startswith(("/", "~", "$")) else ():
            if is_surely_path or os.path.exists(os.path.join(*PurePath(path).parts[:2])):
                self._add(os.path.dirname(path) if re.search(r"[.*]", Path(path).name) else path)
        return False

    def _look_at(self, path: str) -> bool:
        if len(self._seen) >= MOST_PATHS:
            self._is_complete = False
        elif path not in self._seen:
            self._seen[path] = os.path.exists(path)
            if self._seen[path]:
                for each in (path, os.path.realpath(path)):
                    self._add(around(each))
            elif "*" in (folder := os.path.dirname(path)):
                first, *rest = re.split(r"(?<=\*)([^\\/]*)", folder, maxsplit=1)
                for match in glob.iglob(first + rest[0] + os.sep):
                    deeper = os.path.join(match, rest[1].lstrip("\\/"), os.path.basename(path))
                    self._seen[path] |= self._look_at(os.path.normpath(deeper))
            elif "*" in path and os.path.isdir(folder):
                self._seen[path] = self._look_at(folder)
        return self._seen.get(path, False)

    def _add(self, folder: str) -> None:
        self._folders[folder] = None

    def _absolute(self, word: str, folder: str) -> str:
        """Empty if the word cannot be a path on this machine."""
        if not word or len(word) > _LONGEST_PATH or not word.isprintable():
            return ""
        if word.startswith(("file:///", "///")):
            word = unquote(word.removeprefix("file:")[2:])
        if os.name == "nt":  # A URI has /C:/folder, and Git Bash /c/folder.
            word = re.sub(r"^/([A-Za-z]):?(?:/|$)", r"\1:/", word)
        path = os.path.join(folder, os.path.expanduser(_USER_FOLDER.sub("~", word)))
        # Looking at a path on another host would make Windows connect to it.
        is_remote = path[:2] in ("//", "\\\\", "/\\", "\\/")
        if is_remote and PurePath(path).drive != (PurePath(self._start).drive or None):
            self._is_complete &= not (os.name == "nt" and path.startswith("\\\\"))
            return ""
        return os.path.normpath(path) if os.path.isabs(path) and "\0" not in path else ""


def _names_in(folder: str) -> set[str]:
    try:
        return {name.casefold() for name in os.listdir(folder)}
    except (OSError, ValueError):
        return set()


def _strings(arguments: object) -> Iterator[tuple[str, str]]:
    """Each text in a tool's arguments, with the name that it stands under."""
    waiting: list[tuple[str, object]] = [("command", arguments)]
    while waiting:
        name, value = waiting.pop()
        if _CONTENT_ARGUMENT.fullmatch(name):
            continue
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, each) for each in reversed(value))
