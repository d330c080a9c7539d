"""The refs of a repository on disk, read and moved without running git there."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ygg_sync.atomic import flush_folder
from ygg_sync.git.layout import BRANCH
from ygg_sync.git.limits import MAX_FILE_BYTES, TooLarge

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LITTER = re.compile(
    r"(?is)\._.*|\.DS_Store|\.Trash.*|\.Spotlight.*|\.fseventsd|\.TemporaryItems|\.directory"
    r"|Thumbs\.db|desktop\.ini|System Volume Information|\$RECYCLE\.BIN|lost\+found"
)
# Git holds a ref's lock for milliseconds and syncs take turns, so an older lock is from a crash.
_STALE_AFTER_S = 1.5
_RETRY_S = 0.02


def is_litter(name: str) -> bool:
    """What systems and file managers leave on a stick."""
    return _LITTER.fullmatch(name) is not None


def read_small(path: Path) -> str:
    """Empty if there is no such file."""
    if not path.is_file():
        return ""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge
    return path.read_bytes().decode(errors="surrogateescape").strip()


def every_ref(git_dir: Path) -> dict[str, str]:
    found = {}
    for line in read_small(git_dir / "packed-refs").splitlines():
        if not line.startswith(("#", "^")):
            target, _, name = line.partition(" ")
            found[name] = target
    # An unreadable folder is an error: the objects of a ref that we missed could be erased.
    for parent, folders, names in os.walk(git_dir / "refs", onerror=_raise_unless_gone):
        names += [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in names if not is_litter(name)):
            if path.suffix != ".lock":
                with suppress(FileNotFoundError):
                    found[path.relative_to(git_dir).as_posix()] = read_small(path)
    return found


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def tip(git_dir: Path) -> str | None:
    """What the branch holds, which after damage may be no object id."""
    if (git_dir / BRANCH).is_file():
        return read_small(git_dir / BRANCH)
    return every_ref(git_dir).get(BRANCH)


def move(git_dir: Path, old: str | None, new: str) -> bool:
    """Compare and swap, in git's own way, so that it holds against a push too."""
    with _lock_file(git_dir) as (path, file):
        if tip(git_dir) != old:
            return False
        file.write(f"{new}\n".encode())
        file.flush()
        os.fsync(file.fileno())
        file.close()
        path.replace(git_dir / BRANCH)
    flush_folder(path.parent)
    return True


@contextmanager
def frozen(git_dir: Path) -> Iterator[str | None]:
    """No push moves the branch inside this block. Yields its tip."""
    with _lock_file(git_dir):
        yield tip(git_dir)


@contextmanager
def _lock_file(git_dir: Path) -> Iterator[tuple[Path, BinaryIO]]:
    path = git_dir / f"{BRANCH}.lock"
    for folder in (path.parent.parent, path.parent):
        make_folder(folder)
    deadline = time.monotonic() + _STALE_AFTER_S
    while True:
        try:
            file = path.open("xb")
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                path.unlink(missing_ok=True)
            time.sleep(_RETRY_S)
    ours = os.fstat(file.fileno())
    try:
        with file:
            share_like_folder(path)
            yield path, file
    finally:
        with suppress(OSError):  # Remove only our own lock, which `move` may have renamed.
            if os.path.samestat(ours, path.lstat()):
                path.unlink()


def share_like_folder(path: Path) -> None:
    """Give it its folder's mode and owner, so that the stick's next user can write to it."""
    folder = path.parent.stat()
    with suppress(OSError):  # FAT has no modes.
        path.chmod(folder.st_mode & (0o2777 if path.is_dir() else 0o666))
    if sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):
            os.lchown(path, folder.st_uid, folder.st_gid)


def make_folder(path: Path) -> None:
    with suppress(FileExistsError):
        path.mkdir()
        share_like_folder(path)
