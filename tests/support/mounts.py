"""Command prefixes that run a process with a folder it cannot write, or cannot fill."""

import os
import shutil
import subprocess

import pytest


def _can_mount():
    command = ["unshare", "--map-root-user", "--mount", "true"]
    return shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0


def read_only(folder, *, offline=False):
    """A read-only mount holds for root too, which file modes do not."""
    if not _can_mount():
        pytest.skip("needs a mount namespace")
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        *["--net"] * offline,
        "sh",
        "-c",
        script,
        str(folder),
    ]


def mounted_on(source, target):
    """One file in another's place, as a container is given a settings file."""
    if not _can_mount():
        pytest.skip("needs a mount namespace")
    script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(source), str(target)]


def file_size_limit(kibibytes):
    if os.name != "posix":
        pytest.skip("needs ulimit")
    return ["bash", "-c", f'ulimit -f {kibibytes} && exec "$@"', "bash"]


def with_empty_folder(folder):
    """For root: the folder exists for that process, and is not made on this machine."""
    if os.path.isdir(folder):
        return []
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = 'mount -t tmpfs x "${0%/*}" && mkdir -m 755 "$0" && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder]


def small_copy(source, folder):
    """`folder` is a disk of 4 MB that holds a copy of `source`."""
    if not _can_mount():
        pytest.skip("needs a mount namespace")
    folder.mkdir()
    script = 'mount -t tmpfs -o size=4m x "$1" && cp -R "$0/." "$1" && shift && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(source), str(folder)]
