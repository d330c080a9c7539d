"""Replacing a file that a person, or a program of theirs, may be writing at the same time.

The slow work comes first: the new content is written beside the file and flushed. Only then is the
file compared with what the caller saw, and replaced. A writer that opened it before that moment
still writes to the old file, so ygg keeps that open, reads it once more, and brings over what came.
A file that is a bind mount cannot be replaced, so it is written in place.
"""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from ygg_sync import atomic

# An append takes far less. A program that holds the file for longer makes ygg leave it alone.
_WAIT_BEFORE_S = 0.2
# Afterwards, giving up would lose what that program still writes.
_WAIT_AFTER_S = 5.0
_POLL_S = 0.002
# Where the system cannot name a file's writers, one that was written this lately gets a moment.
_RECENT_S, _MOMENT_S = 5.0, 0.02


class InUse(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "another program has it open for writing", str(path))


def replace(
    path: Path,
    seen: bytes | None,
    content: bytes | None,
    mode: int = atomic.PRIVATE_FILE,
    *,
    keep_appended: bool = False,
) -> bool:
    """False if the file no longer holds `seen`: it stays as its writer left it, to be read again.

    None stands for no file. A link is followed, unless it is removed, and `mode` is for a new file.
    `keep_appended` goes ahead although text was added at the end, and keeps that text.
    """
    # Each try starts from the comparison, since the program that had the file may have written it.
    return atomic.when_free(lambda: _replace(path, seen, content, mode, keep_appended))


def create(
    path: Path, content: bytes, mode: int = atomic.PRIVATE_FILE, *, durable: bool = True
) -> os.stat_result:
    """Never over another file. A write that fails leaves none."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        try:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
            return os.fstat(file.fileno())
        except OSError:
            _discard(path)
            raise


def _replace(
    path: Path, seen: bytes | None, content: bytes | None, mode: int, keep_appended: bool
) -> bool:
    if content is None:
        return seen is None or _remove(path, seen)
    path = Path(os.path.realpath(path))
    staged = _beside(path)
    try:
        create(staged, content, mode if seen is None else atomic.PRIVATE_FILE)
        if seen is None:
            return _publish(staged, path)
        return _swap(staged, path, seen, content, keep_appended)
    finally:
        _discard(staged)


def _beside(path: Path) -> Path:
    # With the suffix, so that a search for a deleted memory's notes finds one that a crash left.
    return path.with_name(f".ygg-{os.urandom(4).hex()}{path.suffix[:16]}.tmp")


def _discard(path: Path) -> None:
    with suppress(OSError):
        atomic.remove(path)


def _publish(staged: Path, path: Path) -> bool:
    try:
        os.link(staged, path)  # Unlike a rename, this fails if the file has appeared.
    except OSError:
        if os.path.lexists(path):
            return False
        staged.rename(path)  # A file system without hard links.
    atomic.flush_folder(path.parent)
    return True


def _swap(staged: Path, path: Path, seen: bytes, content: bytes, keep_appended: bool) -> bool:
    with ExitStack() as stack:
        if not (old := _open_idle(stack, path)):
            return False
        with suppress(OSError):  # A file system without modes.
            staged.chmod(os.fstat(old.fileno()).st_mode & 0o7777)
        held = old.read()
        # An empty file may be one that an editor was saving, and then what follows is no append.
        if not (held.startswith(seen) if keep_appended and seen else held == seen):
            return False
        if appended := held[len(seen) :]:
            with staged.open("ab") as file:
                file.write(appended)
        if not (last_content := _let_go(stack, old, path, held)):
            return False
        try:
            atomic.despite_read_only(lambda: staged.replace(path), path)
        except OSError as error:
            if not atomic.is_mount_point(error):
                raise
            old.close()
            return _overwrite(path, held, content + appended)
        atomic.flush_folder(path.parent)
        last = last_content()
    if not last.startswith(held):  # Saved whole, in place. That save is the newer one.
        replace(path, content + appended, last, keep_appended=True)
        return False
    if last != seen:
        with path.open("ab") as file:
            file.write(last[len(held) :])
            file.flush()
            os.fsync(file.fileno())
    return True


def _overwrite(path: Path, held: bytes, content: bytes) -> bool:
    with path.open("r+b", buffering=0) as file:
        if sys.platform == "linux":
            import fcntl

            # While we hold this lease, a program that opens the file waits until we close it.
            with suppress(OSError):
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        if is_unchanged := file.read() == held:
            atomic.overwrite(file, content)
    return is_unchanged


def _remove(path: Path, seen: bytes) -> bool:
    with ExitStack() as stack:
        if not (old := _open_idle(stack, path)):
            return False
        mode = os.fstat(old.fileno()).st_mode & 0o7777
        if old.read() != seen or not (last_content := _let_go(stack, old, path, seen)):
            return False
        atomic.despite_read_only(path.unlink, path)
        last = last_content()
    if last != seen:
        replace(path, None, last, mode)
    return last == seen


def _open_idle(stack: ExitStack, path: Path) -> BinaryIO | None:
    try:
        file = stack.enter_context(path.open("rb", buffering=0))
    except FileNotFoundError:
        return None
    if _has_writer(file, _WAIT_BEFORE_S):
        raise InUse(path)
    return file


def _let_go(stack: ExitStack, old: BinaryIO, path: Path, held: bytes) -> Callable[[], bytes] | None:
    """What reads the old file once it has lost its name. None if the path names another by now.

    Editors save by renaming a new file over it.
    """
    try:
        if not os.path.samestat(os.fstat(old.fileno()), path.stat()):
            return None
    except FileNotFoundError:
        return None
    if sys.platform == "win32":
        # Windows replaces no open file, so a second name keeps the old one within reach.
        old.close()
        try:
            os.link(path, second := _beside(path))
        except OSError:  # A file system without hard links.
            return lambda: held
        stack.callback(_discard, second)
        return second.read_bytes
    return lambda: _last_content(old)


def _last_content(old: BinaryIO) -> bytes:
    is_unknown = _has_writer(old, _WAIT_AFTER_S) is None
    if is_unknown and abs(time.time() - os.fstat(old.fileno()).st_mtime) < _RECENT_S:
        time.sleep(_MOMENT_S)
    old.seek(0)
    return old.read()


def _has_writer(file: BinaryIO, wait_s: float) -> bool | None:
    """Whether the file is still open for writing after this long. None if that cannot be told."""
    if sys.platform != "linux":
        return None
    import fcntl

    deadline = time.monotonic() + wait_s
    while True:
        try:
            # Opening a leased file signals the holder, and the usual signal would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            # Linux grants a read lease only on a file that nobody has open for writing.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            return False
        except BlockingIOError:
            if not _grants_leases(file):
                return None
            if time.monotonic() >= deadline:
                return True
            time.sleep(_POLL_S)
        except OSError:  # Another user's file, or a file system without leases.
            return None


def _grants_leases(file: BinaryIO) -> bool:
    """NFS and SMB refuse a lease in the same way when it is the server that has not granted one."""
    if sys.platform == "win32":
        return False
    device = os.fstat(file.fileno()).st_dev
    mount = f" {os.major(device)}:{os.minor(device)} "
    with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        kinds = (line.partition(" - ")[2] for line in mounts if mount in line)
        return not any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
    return False
