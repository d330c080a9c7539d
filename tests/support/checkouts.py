"""Real git repositories, each with a first commit of its own."""

import subprocess
from pathlib import Path

from tests.support import platforms


def git(folder, *arguments):
    platforms.require("git")
    options = ["user.name=t", "user.email=t@example.org", "protocol.file.allow=always"]
    settings = [word for option in options for word in ("-c", option)]
    subprocess.run(["git", "-C", folder, *settings, *arguments], check=True, capture_output=True)


def repository(folder, origin=None, files=()):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name}\n")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-q", "--allow-empty", "-m", f"Start {folder}")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder
