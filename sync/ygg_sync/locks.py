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
    import ctypes
    import msvcrt

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _FAIL_AT_ONCE, _EXCLUSIVE = 1, 2
    # An OVERLAPPED of zeros, which makes a range start at the first byte.
    _FromStart = ctypes.c_uint64 * 4

    def _take(descriptor: int, *, shared: bool) -> None:
        """`msvcrt.locking` has no shared lock, so two probes would take each other for a holder."""
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        flags = _FAIL_AT_ONCE if shared else _FAIL_AT_ONCE | _EXCLUSIVE
        if not _kernel.LockFileEx(handle, flags, 0, 1, 0, _FromStart()):
            raise ctypes.WinError(ctypes.get_last_error())

    def _close(descriptor: int) -> None:
        """Windows may take its time to free the lock of a file that was only closed."""
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        _kernel.UnlockFileEx(handle, 0, 1, 0, _FromStart())
        os.close(descriptor)

else:
    import fcntl

    def _take(descriptor: int, *, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    _close = os.close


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
                    _close(self._descriptor)
            if time.monotonic() >= deadline:
                raise self._busy
            time.sleep(_RETRY_S)

    def __exit__(self, *_: object) -> None:
        # The file may go only while nobody else can hold it. Windows sees to that itself: it
        # removes no file that is open, even by us.
        if sys.platform == "win32":
            _close(self._descriptor)
            self._remove()
        else:
            self._remove()
            _close(self._descriptor)

    def _remove(self) -> None:
        try:
            if self._public:
                os.unlink(self._path)
        except OSError:  # A file that stays behind blocks nobody.
            pass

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
        _close(descriptor)


def _try(descriptor: int, path: str | os.PathLike[str], *, shared: bool) -> bool:
    try:
        _take(descriptor, shared=shared)
        # The last holder may have removed the file, and a lock on that one excludes nobody.
        return shared or os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except OSError as error:
        if error.errno not in _TAKEN:
            raise
        return False
