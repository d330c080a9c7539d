"""A repository's own folder: its settings, refs and packs, read and written without git.

Git never runs there, because a stranger's stick could name programs in its config or hooks.
"""

import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ygg_sync import atomic
from ygg_sync.atomic import flush_folder
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import BRANCH, MAX_FILE_BYTES, TooLarge

LOCK = "ygg.lock"
_WRITTEN_IN = ("objects", "objects/pack", "refs", "refs/heads")
_FILES = {
    "config": "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
    "HEAD": f"ref: {BRANCH}\n",
}
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LITTER = re.compile(
    r"(?is)\._.*|\.DS_Store|\.Trash.*|\.Spotlight.*|\.fseventsd|\.TemporaryItems|\.directory"
    r"|Thumbs\.db|desktop\.ini|System Volume Information|\$RECYCLE\.BIN|lost\+found"
)
# Git holds a ref's lock for milliseconds and syncs take turns, so an older lock is from a crash.
_STALE_AFTER_S = 1.5
_RETRY_S = 0.02
_CHUNK_BYTES = 1024 * 1024


def find(path: Path) -> Path | None:
    """The git directory of a bare repository or of a working tree's top folder."""
    inside = path / ".git"
    if pointer := read_small(inside):  # A linked working tree, or a submodule.
        inside = path / pointer.removeprefix("gitdir:").strip()
        inside = inside / read_small(inside / "commondir")
    for candidate in (inside, path):
        # Allow a missing part: copying can drop empty folders, and a pulled stick can lose a file.
        parts = [(candidate / name).exists() for name in ("HEAD", "config", "objects", "refs")]
        if sum(parts) >= 3 or (parts[0] and parts[1] and _setting(candidate, "bare") == "true"):
            return Path(os.path.realpath(candidate))
    return None


def can_become_one(path: Path) -> bool:
    """Empty, but for litter and for what an interrupted `create` left."""
    return all(
        _is_litter(inside.name)
        or inside.name == LOCK
        or (inside.name in _WRITTEN_IN and not any(each.is_file() for each in inside.rglob("*")))
        for inside in path.iterdir()
    )


def create(git_dir: Path) -> None:
    """Adds whatever a bare repository lacks."""
    for folder in _WRITTEN_IN:
        make_folder(git_dir / folder)
    for name, content in _FILES.items():
        if not read_small(git_dir / name):
            write_file(git_dir / name, content)


def write_file(path: Path, content: str) -> None:
    """Unlinks first: on a foreign stick, the path could be a link to one of the user's files."""
    atomic.remove(path)
    with path.open("xb") as file:
        file.write(content.encode())
        file.flush()
        os.fsync(file.fileno())
    _share_like_folder(path)
    flush_folder(path.parent)


def hash_name(git_dir: Path) -> str:
    return "sha256" if _setting(git_dir, "objectformat") == "sha256" else "sha1"


def check_readable(git_dir: Path) -> None:
    if _setting(git_dir, "refstorage") not in ("", "files"):
        raise Refused(
            "it keeps its refs in a reftable. Run `git refs migrate --ref-format=files` there, "
            "or make a new repository with --init"
        )


def check_writable(git_dir: Path) -> None:
    for name in _WRITTEN_IN:
        if (git_dir / name).is_symlink():
            raise Refused(f"its {name} is a link to elsewhere. Give the repository that holds it")
    heads = [*git_dir.glob("worktrees/*/HEAD"), *([] if _is_bare(git_dir) else [git_dir / "HEAD"])]
    if any(read_small(head) == f"ref: {BRANCH}" for head in heads):
        raise Refused(
            "a working tree has the branch ygg checked out. Switch it to another branch, "
            "or use a bare repository"
        )


def is_dedicated(git_dir: Path) -> bool:
    """Whether every object in it is ours to remove."""
    return (
        _is_bare(git_dir)
        and every_ref(git_dir).keys() <= {BRANCH}
        and not OBJECT_ID.fullmatch(read_small(git_dir / "HEAD"))
        and not any(
            (git_dir / name).exists() for name in ("worktrees", "index", "objects/info/alternates")
        )
        and not _setting(git_dir, "preciousobjects")
    )


def has_other_work(git_dir: Path) -> bool:
    """Whether it has a branch or tag besides ours, or staged files."""
    others = [name for name in every_ref(git_dir) if not name.endswith(("/ygg", "/HEAD"))]
    return bool(others) or (not every_ref(git_dir) and (git_dir / "index").exists())


def _is_bare(git_dir: Path) -> bool:
    return git_dir.name != ".git" and _setting(git_dir, "bare") in ("", "true")


def _setting(git_dir: Path, name: str) -> str:
    config = read_small(git_dir / "config").lower()
    values = re.findall(rf'^\s*{name}\s*=\s*"?(\w+)', config, re.MULTILINE)
    return str(values[-1]) if values else ""


def _is_litter(name: str) -> bool:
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
        for path in (Path(parent, name) for name in names if not _is_litter(name)):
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
            _share_like_folder(path)
            yield path, file
    finally:
        with suppress(OSError):  # Remove only our own lock, which `move` may have renamed.
            if os.path.samestat(ours, path.lstat()):
                path.unlink()


def _share_like_folder(path: Path) -> None:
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
        _share_like_folder(path)


def packs(objects: Path) -> list[Path]:
    """Packs before indexes: copied in this order, git never finds an index without its pack."""
    return [path for kind in ("pack", "idx") for path in objects.glob(f"pack/pack-*.{kind}")]


def loose_objects(objects: Path) -> list[Path]:
    return list(objects.glob("[0-9a-f][0-9a-f]/[0-9a-f]*"))


def stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def has_checksum(path: Path, hash_name: str) -> bool:
    """A pack and its index each end with the hash of the rest."""
    hashed = hashlib.new(hash_name)
    left = path.stat().st_size - hashed.digest_size
    with path.open("rb") as file, suppress(OSError):  # A bad sector.
        while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
            hashed.update(chunk)
            left -= len(chunk)
        return file.read() == hashed.digest()
    return False


def install(source: Path, folder: Path) -> Path:
    """Copy atomically. The temporary name starts with `tmp_`, so `git gc` clears a leftover."""
    temporary, target = folder / f"tmp_ygg_{os.urandom(4).hex()}", folder / source.name
    try:
        with source.open("rb") as original, temporary.open("xb") as copy:
            shutil.copyfileobj(original, copy, _CHUNK_BYTES)
            copy.flush()
            os.fsync(copy.fileno())
        _share_like_folder(temporary)
        atomic.move(temporary, target)
    except BaseException:
        with suppress(OSError):
            atomic.remove(temporary)
        raise
    flush_folder(folder)
    return target
