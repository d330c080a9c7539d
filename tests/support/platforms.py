"""What a system may lack, and skipping a test that needs it, with the reason.

Mark such a test `@pytest.mark.needs(FEATURE)`, or call `require(FEATURE)` in a helper.
"""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")


def _git_version():
    said = subprocess.getoutput("git --version") if shutil.which("git") else ""
    return tuple(map(int, re.findall(r"\d+", said)[:2]))


_LACKING = {
    "descriptors": IS_WINE and "Wine keeps a descriptor for each `stat` of a locked file",
    "git": not shutil.which("git") and "git is not installed",
    "jj": not shutil.which("jj") and "jj is not installed",
    "linux": sys.platform != "linux" and "it needs Linux",
    "modes": IS_WINDOWS and "Windows has no file modes",
    "names": IS_WINDOWS and "Windows does not allow these file names",
    "posix": IS_WINDOWS and "it needs a POSIX shell, terminal or named pipe",
    "rclone": not shutil.which("rclone") and "rclone is not installed",
    "reftable": _git_version() < (2, 45) and "it needs git 2.45",
    "semantic": not find_spec("onnxruntime") and "the extra `semantic` is not installed",
    "signals": IS_WINDOWS and "Windows has no signals to suspend or interrupt a process",
    "symlinks": IS_WINE and "Wine has no symbolic links",
    "syncthing": not shutil.which("syncthing") and "Syncthing is not installed",
    "windows": not IS_WINDOWS and "it needs Windows or Wine",
}


def require(*features):
    for feature in features:
        if reason := _LACKING[feature]:
            pytest.skip(reason, allow_module_level=True)


def is_private(path):
    """On Windows, the access list of the user's profile does what modes do elsewhere."""
    return IS_WINDOWS or not os.stat(path).st_mode & 0o077
