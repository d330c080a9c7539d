"""Changing another program's file: read in its own encoding, backed up, and replaced whole."""

import copy
import hashlib
import itertools
import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain
from ygg.setup.hosts import toml
from ygg.system.files import jsonc, textfiles, userfiles
from ygg.system.home import Home
from ygg_sync import atomic

Editor = Callable[[Json], list[str]]
"""Changes the file's value in place, and says what it changed. ValueError for a wrong shape."""

BACKUP_SUFFIX = ".ygg.bak"
_OUR_ENTRY = re.compile(r'-m ygg hook|"ygg_prompt_hook"|"ygg",\s*"mcp"')
_FORMALITIES = {"version", "$schema"}
_ATTEMPTS = 5


class InstallRecord:
    """`install.json` in the home: what ygg created elsewhere, and what the user does without.

    If it is lost, uninstall only leaves some empty files behind.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._path = home.path / "install.json"
        # Each path, with the hash of a file that nobody else has written to.
        self._made: dict[str, str] = {}
        self.left_out: set[str] = set()
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._path.read_bytes())
            self._made, self.left_out = dict(saved["made"]), set(map(str, saved["left_out"]))

    def made(self, path: Path) -> bool:
        return str(path) in self._made

    def is_as_made(self, path: Path, content: bytes) -> bool:
        return self._made.get(str(path)) == _hash(content)

    def replace(self, path: Path, seen: bytes | None, content: bytes) -> bool:
        """As `userfiles.replace`. It also makes the folders, and notes what is new."""
        is_ours = seen is None or self.is_as_made(path, seen)
        folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        if not userfiles.replace(path, seen, content):
            return False
        if is_ours and not path.is_symlink():
            self._made |= dict.fromkeys(map(str, folders), "") | {str(path): _hash(content)}
            self._save()
        return True

    def delete(self, path: Path) -> None:
        """The file, and the folders that were made for it and are empty now."""
        atomic.remove(path)
        self._made.pop(str(path), None)
        with suppress(OSError):
            for folder in filter(self.made, path.parents):
                folder.rmdir()
                del self._made[str(folder)]
        self._save()

    def choose(self, *, without: Iterable[str] = (), wanted: Iterable[str] = ()) -> None:
        """Doctor and install do not ask again for what was left out on purpose."""
        chosen = (self.left_out | set(without)) - set(wanted)
        if chosen != self.left_out:
            self.left_out = chosen
            self._save()

    def _save(self) -> None:
        self._home.create()
        saved = {"made": self._made, "left_out": sorted(self.left_out)}
        atomic.replace(self._path, json.dumps(saved, indent=2).encode() + b"\n")


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ConfigFile:
    """Raises YggError for a file that cannot be read or parsed. A missing one is empty."""

    def __init__(self, path: Path, *, like: Path | None = None) -> None:
        self.path = path
        self.backup = path.with_name(path.name + BACKUP_SUFFIX)
        self._syntax = toml if (like or path).suffix == ".toml" else jsonc
        self.content = read_bytes(path)
        content = self.content or b""
        if not textfiles.is_editable(content):
            raise YggError(f"{path} was left alone: {textfiles.NOT_EDITABLE}")
        self.text, self._encoding = textfiles.decode_for_edit(content)
        try:
            self.value: Json = self._syntax.parse(self.text)
            if not isinstance(self.value, dict):
                raise ValueError("it does not hold an object")
        except (ValueError, RecursionError) as error:
            raise self._refusal(error) from None

    def edited(self, editors: Sequence[Editor]) -> tuple[bytes, list[str]]:
        """The new content, and what changed. Nothing is written."""
        wanted = copy.deepcopy(self.value)
        try:
            changes = [change for editor in editors for change in editor(wanted)]
            if wanted == self.value:
                return self.content or b"", []
            original = self._original()
            _drop_emptied(wanted, self.value, original.value if original else {})
            # A host's `version` goes with the hooks that it was added for.
            if original and original.value == {k: v for k, v in wanted.items() if k != "version"}:
                wanted = original.value
            text = self._syntax.rewrite(self.text, wanted)
        except (ValueError, RecursionError) as error:
            raise self._refusal(error) from None
        check_writable(self.path)
        if original and original.value == wanted and _squeezed(original.text) == _squeezed(text):
            return original.content or b"", changes
        return textfiles.encode(text, self._encoding), changes

    def holds_ours(self) -> bool:
        return bool(_OUR_ENTRY.search(self.text))

    def _original(self) -> "ConfigFile | None":
        with suppress(YggError):
            if self.backup.exists():
                return ConfigFile(self.backup, like=self.path)
        return None

    def _refusal(self, error: Exception) -> YggError:
        cause = "it nests too deeply" if isinstance(error, RecursionError) else error
        return YggError(f"{self.path} was left alone: {cause}. Fix it, then run this again")


def edit(path: Path, editors: Sequence[Editor], record: InstallRecord) -> None:
    """Reads the file afresh: its program may have saved it since the plan was shown."""
    for _ in range(_ATTEMPTS):
        before = ConfigFile(path)
        content, changes = before.edited(editors)
        if not changes:
            return
        # What ygg made needs no backup while it holds ygg's entries alone.
        if before.content is not None and not record.is_as_made(path, before.content):
            _back_up(before)
        if record.replace(path, before.content, content):
            break
    else:
        raise YggError(f"{path} keeps changing. Quit its program, then run this again")
    after = ConfigFile(path)
    if read_bytes(after.backup) == content:
        atomic.remove(after.backup)
    is_empty = after.value.keys() <= _FORMALITIES and not re.search(r"#|/\*|\s//|^//", after.text)
    if is_empty and record.made(path) and userfiles.replace(path, after.content, None):
        record.delete(path)


def write(path: Path, seen: bytes | None, content: bytes, record: InstallRecord) -> None:
    if not record.replace(path, seen, content):
        raise YggError(f"{path} changed meanwhile, so it was left alone. Run this again")


def read_bytes(path: Path) -> bytes | None:
    try:
        if path.exists() and not path.is_file():
            raise YggError(f"{path} is not a file. Move it aside, then run this again")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise YggError(f"cannot read {explain(error)}") from None


def check_writable(path: Path) -> None:
    """Replacing a file would succeed whatever its mode says."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
        raise YggError(f"{path} is read-only, so it was left alone. Make it writable")
    if path.exists() and not os.access(path.parent, os.W_OK):
        raise YggError(
            f"{path} was left alone, since its folder cannot hold a backup. Make that writable"
        )


def _back_up(file: ConfigFile) -> None:
    """The backup is the file as it was before ygg's entries. No earlier backup is overwritten."""
    earlier = read_bytes(file.backup)
    if earlier == file.content or (earlier is not None and file.holds_ours()):
        return
    if earlier is not None:
        numbered = (Path(f"{file.backup}.{number}") for number in itertools.count(1))
        file.backup.rename(next(path for path in numbered if not path.exists()))
    atomic.replace(file.backup, file.content or b"")


def _drop_emptied(wanted: Json, before: Any, original: Any) -> None:
    """An object or list that only held our entries goes too, unless it was there before them."""
    if not isinstance(before, dict):
        return
    original = original if isinstance(original, dict) else {}
    for key, value in list(wanted.items()):
        if value == before.get(key):
            continue
        if isinstance(value, dict):
            _drop_emptied(value, before.get(key), original.get(key))
        if value in ({}, []) and before.get(key) and original.get(key) != value:
            del wanted[key]


def _squeezed(text: str) -> str:
    """An empty file gained its braces when the first entry went in."""
    return "".join(text.split()).removesuffix("{}")
