"""ygg's own processes: starting one that outlives this one, and telling it from a stranger."""

import os
import stat
import sys
from contextlib import suppress
from typing import IO, TYPE_CHECKING

from ygg.system.home import Home

if TYPE_CHECKING:
    from subprocess import Popen

# One client's choice of user or project must not become the default for all the others.
_PER_CLIENT = (
    "YGG_USER_ID",
    "YGG_NAMESPACE",
    "YGG_PROJECT",
    "YGG_HANDOVER",
    "YGG_SYNC_PASSPHRASE",
    "YGG_SYNC_NEW_PASSPHRASE",
)
_DETACHED_ON_WINDOWS = ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")


def start_detached(module: str, home: Home, log: IO[bytes] | None = None) -> "Popen[bytes]":
    """It gets none of our streams, since a host waits until every holder has closed them."""
    import subprocess
    import threading

    environment = {name: value for name, value in os.environ.items() if name not in _PER_CLIENT}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.DEVNULL,
        stderr=log or subprocess.DEVNULL,
        cwd=home.path,
        env=environment | {"YGG_HOME": str(home.path)},
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in _DETACHED_ON_WINDOWS),
    )
    # A long-lived client would otherwise keep the ended process as a zombie.
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def start_again() -> None:
    """Put a new run of the same command in this process's place."""
    words = [sys.executable, *sys.orig_argv[1:]]
    if sys.platform == "win32":  # Its `execv` splits every argument that has a space.
        import subprocess

        subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=sys.stderr)
        os._exit(0)
    os.execv(sys.executable, words)


def give_way() -> None:
    """Run below normal priority from now on."""
    if sys.platform == "win32":
        import ctypes

        this_process, below_normal = ctypes.c_void_p(-1), 0x4000
        ctypes.WinDLL("kernel32").SetPriorityClass(this_process, below_normal)
    else:
        with suppress(OSError):
            os.nice(10)


def holds_open(pid: int, path: str | os.PathLike[str]) -> bool:
    """On Linux: whether the process with this id, as seen from here, has the file open to write."""
    try:
        # /proc may show the ids of another namespace than the one that our signals go to.
        if os.readlink("/proc/self") != str(os.getpid()):
            return False
        wanted, descriptors = os.stat(path), list(os.scandir(f"/proc/{pid}/fd"))
    except OSError:
        return False
    for each in descriptors:
        with suppress(OSError):  # It was closed meanwhile.
            is_for_writing = each.stat(follow_symlinks=False).st_mode & stat.S_IWUSR
            if is_for_writing and os.path.samestat(each.stat(), wanted):
                return True
    return False


def is_pinned_by_writer(path: str | os.PathLike[str]) -> bool:
    """On Windows: whether a process has the file open to write, so that it cannot be removed."""
    if sys.platform == "win32":
        import _winapi

        share_reading, sharing_violation = 1, 32
        try:
            _winapi.CloseHandle(
                _winapi.CreateFile(
                    os.fspath(path),
                    _winapi.GENERIC_READ,
                    share_reading,
                    0,
                    _winapi.OPEN_EXISTING,
                    0,
                    0,
                )
            )
        except OSError as error:
            return error.winerror == sharing_violation
    return False
