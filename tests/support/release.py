"""Release 0.1 itself, taken from its commit and run with this environment's dependencies."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support import platforms

COMMIT = "433b096"
_PACKAGE_ROOTS = (".", "sync", "certs", "migrations")


def unpack(folder):
    """The variables under which a Python process imports release 0.1 as `ygg`."""
    platforms.require("git")
    pytest.importorskip("Stemmer", reason="release 0.1 needs PyStemmer")
    command = ["git", "archive", COMMIT, "ygg", "sync", "certs", "migrations"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if done.returncode:
        pytest.skip("this copy of the project lacks the commit of release 0.1")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder)
    return variables(folder)


def variables(folder):
    return {"PYTHONPATH": os.pathsep.join(str(folder / root) for root in _PACKAGE_ROOTS)}
