"""An earlier release itself, taken from its commit and run with this environment's dependencies."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support import platforms

COMMITS = {"0.1": "433b096", "0.2": "c386138"}
PROJECT = Path(__file__).parents[2]
_PACKAGE_ROOTS = (".", "sync", "certs", "migrations")


def unpack(folder, name="0.1"):
    """The variables under which a Python process imports that release as `ygg`."""
    platforms.require("git")
    if name == "0.1":
        pytest.importorskip("Stemmer", reason="release 0.1 needs PyStemmer")
    command = ["git", "archive", COMMITS[name], "ygg", "sync", "certs", "migrations"]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True)
    if done.returncode:
        pytest.skip(f"this copy of the project lacks the commit of release {name}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder)
    return variables(folder)


def variables(folder):
    return {"PYTHONPATH": os.pathsep.join(str(folder / root) for root in _PACKAGE_ROOTS)}
