"""The branch in one file: an ordinary git bundle, which each sync replaces whole."""

import glob
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ygg_sync import atomic
from ygg_sync.git.commits import Commit, top_level
from ygg_sync.git.errors import Damaged, Refused, Unreachable
from ygg_sync.git.layout import BRANCH
from ygg_sync.git.media import git_dir
from ygg_sync.git.media.medium import Medium, Remains
from ygg_sync.git.workspace import end, hash_of, last_words

SIGNATURES = (b"# v2 git bundle\n", b"# v3 git bundle\n")
_MAX_LINE_BYTES = 4096
_MAX_HEADER_BYTES = 256 * 1024


class Bundle(Medium):
    keeps_history = False
    _version: tuple[int, int, int] | None = None

    @property
    def _path(self) -> Path:
        return Path(os.path.realpath(self.location.address))

    def fetch(self) -> str | None:
        path = self._path
        if not path.parent.is_dir():
            raise Unreachable(f"the folder {path.parent} does not exist. Is the drive mounted?")
        if path.exists() and not path.is_file():
            raise Refused("it is not a file. Name one, such as ygg.bundle; or use --repo")
        self.check_drive(exists=path.exists())
        if self.access != "create" and not path.exists():
            raise Unreachable("there is no bundle there. Is the drive mounted?")
        self._lock(must=False)
        self.workspace.reset()
        self._version = self._current_version()
        if not (path.exists() and path.stat().st_size):
            return None
        # Unbuffered, so that git reads on from the end of the header.
        with path.open("rb", buffering=0) as file:
            heads = _read_header(file)
            self.hash_name = hash_of(next(iter(heads.values())))
            self.workspace.reset(self.hash_name)
            done = self.workspace.run("index-pack", "--stdin", given=file)
        if BRANCH not in heads or not heads.keys() <= {BRANCH, "HEAD"}:
            self.refuse_older_layout(top_level(self.workspace, next(iter(heads.values()))))
            raise _foreign("it is a bundle of other branches")
        if done.returncode:
            raise Damaged(f"the bundle is cut short or altered: {last_words(done.stderr)}")
        return heads[BRANCH]

    def publish(self, commit: Commit) -> Commit | None:
        self._lock(must=True)
        if self._current_version() != self._version:
            return None
        self._remove_leftovers()
        process = self.workspace.start(
            "bundle", "create", "--quiet", "-", "HEAD", BRANCH, stdin=subprocess.DEVNULL
        )
        assert process.stdout
        try:
            with atomic.replacing(self._path, 0o666) as file:
                shutil.copyfileobj(process.stdout, file)
                if process.wait():
                    raise self.workspace.failure()
        finally:
            end(process)
        return commit

    def settle(self, commit: Commit) -> tuple[Commit, Remains]:
        if self._lock(must=False):
            self._remove_leftovers()
        return commit, Remains.NO

    def is_gone(self) -> bool:
        return not self._path.exists()

    def object_files(self) -> list[Path]:
        return [self._path]

    def _lock(self, *, must: bool) -> bool:
        return self.lock(self._path.with_name(f".{self._path.name[:100]}.lock"), must=must)

    def _current_version(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def _remove_leftovers(self) -> None:
        """An interrupted sync's half-written file may hold text that was deleted since."""
        pattern = f".{glob.escape(self._path.name[:100])}.{'[0-9a-f]' * 8}.tmp"
        for path in self._path.parent.glob(pattern):
            atomic.remove(path)


def tip_of(path: Path) -> str | None:
    with path.open("rb") as file:
        return _read_header(file).get(BRANCH)


def _read_header(file: BinaryIO) -> dict[str, str]:
    cut = Damaged("the bundle's header is cut short or altered")
    signature = file.readline(_MAX_LINE_BYTES)
    if signature not in SIGNATURES:
        is_cut = any(whole.startswith(signature) for whole in SIGNATURES)
        raise cut if is_cut else _foreign("it is not a git bundle")
    heads: dict[str, str] = {}
    is_altered = False
    while (line := file.readline(_MAX_LINE_BYTES)) != b"\n":
        if file.tell() > _MAX_HEADER_BYTES:
            raise _foreign("its header is far longer than that of ygg's bundles")
        if len(line) == _MAX_LINE_BYTES:  # Damage, unless it goes on and on.
            is_altered = True
            continue
        if is_altered:
            raise cut
        target, _, name = line.decode(errors="replace").rstrip("\n").partition(" ")
        if line.startswith(b"-"):
            raise _foreign("it is a bundle that builds on another repository")
        if line.startswith(b"@"):
            continue
        if not (line.endswith(b"\n") and git_dir.OBJECT_ID.fullmatch(target)):
            raise cut if heads.keys() <= {BRANCH, "HEAD"} else _foreign("it has other branches")
        heads[name] = target
    if is_altered or not heads:
        raise cut
    return heads


def _foreign(what: str) -> Refused:
    return Refused(f"{what}, so it was left as it is. Choose another name")
