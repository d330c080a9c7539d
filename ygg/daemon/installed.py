"""Whether the code on disk is still the code that this process started from."""

import os
import sys

import ygg


def _state() -> tuple[int, int] | None:
    try:
        os.stat(sys.executable)
        package = os.stat(ygg.__file__)
    except OSError:
        return None
    return package.st_ino, package.st_mtime_ns


_AT_START = _state()


def has_changed() -> bool:
    return _state() != _AT_START
