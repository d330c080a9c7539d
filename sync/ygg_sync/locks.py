"""The one lock between processes. The operating system frees it when its holder ends.

Hooks test one on every prompt, so this imports next to nothing.
"""

import errno
import os
import sys
import time

_RETRY_S = 0.01
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_TAKEN = (errno.EAGAIN, errno.EACCES, errno.ENOENT, errno.ESTALE)

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int, *, shared: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int, *, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


class Lock:
    """Entering raises `busy` if another still holds the lock after `wait_s`.

    A `public` lock lies outside the home: other users may take it, and its file is removed after.
    """

    def __init__(
        self, path: str | os.PathLike[str], wait_s: float, busy: Exception, *, public: bool = False
    ) -> None:
        self._path, self._wait_s, self._busy, self._public = path, wait_s, busy, public

    def __enter__(self) -> None:
        deadline = time.monotonic() + self._wait_s
        while True:
            self._descriptor = self._open()
            is_ours = False
            try:
                if is_ours := _try(self._descriptor, self._path, shared=False):
                    return
            finally:
                if not is_ours:
                    os.close(self._descriptor)
            if time.monotonic() >= deadline:
                raise self._busy
            time.sleep(_RETRY_S)

    def __exit__(self, *_: object) -> None:
        try:
            if self._public:
                os.unlink(self._path)
        except OSError:  # A file that stays behind blocks nobody.
            pass
        os.close(self._descriptor)

    def _open(self) -> int:
        mode = 0o666 if self._public else 0o600
        try:
            return os.open(self._path, os.O_RDWR | os.O_CREAT | _NO_FOLLOW, mode)
        except PermissionError:
            if not (self._public and os.path.exists(self._path)):
                raise
            return os.open(self._path, os.O_RDONLY | _NO_FOLLOW)  # Another user made it.


def is_held(path: str | os.PathLike[str]) -> bool:
    """By anyone. Needs no right to write."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try(descriptor, path, shared=True)
    finally:
        os.close(descriptor)


def _try(descriptor: int, path: str | os.PathLike[str], *, shared: bool) -> bool:
    try:
        _take(descriptor, shared=shared)
        # The last holder may have removed the file, and a lock on that one excludes nobody.
        return shared or os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except OSError as error:
        if error.errno not in _TAKEN:
            raise
        return False
