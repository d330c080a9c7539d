"""Keeping glibc's heap small. With another C library, these do nothing."""

import ctypes
import sys

_M_ARENA_MAX = -8


def _glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), function, None)):
        call(*arguments)


def share_between_threads() -> None:
    """Otherwise each thread keeps a heap of its own, as large as its largest job."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


def trim() -> None:
    """Give back what a large job freed, which glibc would hold on to."""
    _glibc("malloc_trim", 0)
