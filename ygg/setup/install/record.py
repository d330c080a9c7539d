"""`install.json` in the home: what ygg created elsewhere, and what the user chose to do without."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ygg.system.files import userfiles
from ygg.system.home import Home
from ygg_sync import atomic


class InstallRecord:
    """If it is lost, uninstall only leaves some empty files behind."""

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
        """Doctor does not ask for what was left out on purpose."""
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
