"""Replace a file so that a crash leaves the old content or the new, never a part.

Windows neither replaces nor removes a file that is open or read-only, and a virus scanner opens
every new file. `move`, `remove` and `remove_tree` behave there as they do elsewhere.
"""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import TypeVar

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
# Far longer than a reader or a scanner holds a file. A program that keeps it open is reported.
IN_USE_WAIT_S = 2.0
_RETRY_S = 0.005
# Access denied, a sharing violation, a lock violation, and a folder whose files are still going.
_IN_USE_ON_WINDOWS = (5, 32, 33, 145)

Result = TypeVar("Result")


@contextmanager
def replacing(path: Path, mode: int = PRIVATE_FILE) -> Iterator[BufferedWriter]:
    """Write through the yielded file. A link is followed, and an existing file keeps its mode."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # No file yet, or a file system without modes.
            temporary.chmod(target.stat().st_mode & 0o7777)
        try:
            move(temporary, target)
        except OSError as error:
            if not is_mount_point(error):
                raise
            with target.open("r+b", buffering=0) as mounted:
                overwrite(mounted, temporary.read_bytes())
            remove(temporary)
    except BaseException:
        with suppress(OSError):
            remove(temporary)
        raise
    flush_folder(target.parent)


def replace(path: Path, content: bytes, mode: int = PRIVATE_FILE) -> None:
    with replacing(path, mode) as file:
        file.write(content)


def is_mount_point(error: OSError) -> bool:
    """Whether a rename failed because its target is mounted by itself, as in a container."""
    return error.errno == errno.EBUSY


def overwrite(file: FileIO, content: bytes) -> None:
    """For a file that cannot be replaced. The caller keeps a flushed copy meanwhile.

    It grows first, so that a full disk leaves the old content.
    """

    def write(rest: bytes) -> None:
        while rest:
            rest = rest[file.write(rest) :]

    size = file.seek(0, os.SEEK_END)
    try:
        write(content[size:])
    except OSError:
        file.truncate(size)
        raise
    file.seek(0)
    write(content[:size])
    file.truncate(len(content))
    os.fsync(file.fileno())


def flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some file systems cannot flush a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move(source: Path, target: Path) -> None:
    """Over the target, if there is one."""
    when_free(lambda: despite_read_only(lambda: source.replace(target), target))


def remove(path: Path) -> None:
    """A file that is gone already is no error."""
    when_free(lambda: despite_read_only(lambda: path.unlink(missing_ok=True), path))


def remove_tree(path: Path) -> None:
    """A link is removed, never followed."""
    with suppress(FileNotFoundError):
        found = path.lstat()
        # Windows calls a junction a folder, though it is a link to one.
        is_junction = sys.platform == "win32" and (
            found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
        )
        if stat.S_ISDIR(found.st_mode) and not is_junction:
            for inside in list(path.iterdir()):
                remove_tree(inside)
            when_free(path.rmdir)
        else:
            remove(path)


def when_free(action: Callable[[], Result]) -> Result:
    """Repeat the action while Windows refuses it because another program has the file open."""
    deadline = time.monotonic() + IN_USE_WAIT_S
    while True:
        try:
            return action()
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE_ON_WINDOWS:
                raise
            if time.monotonic() >= deadline:
                error.strerror = f"{error.strerror} (close any program that has it open)"
                raise
        time.sleep(_RETRY_S)


def despite_read_only(action: Callable[[], object], path: Path) -> None:
    try:
        action()
    except PermissionError:
        if sys.platform != "win32" or not path.is_file() or os.access(path, os.W_OK):
            raise
        path.chmod(stat.S_IWRITE)
        try:
            action()
        except OSError:
            path.chmod(stat.S_IREAD)
            raise
