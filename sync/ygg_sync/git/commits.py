"""Reading what a commit holds, and writing the next one."""

import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import NamedTuple

from ygg_sync.git.errors import Damaged, Refused
from ygg_sync.git.layout import (
    BRANCH,
    BUCKET_FILE,
    MARKER,
    MAX_LISTING_BYTES,
    MIB,
    Marker,
    TooLarge,
    read_marker,
)
from ygg_sync.git.workspace import Workspace, end, pipes

_ERA = re.compile(rb"^Era: ([0-9a-f]{16})$", re.MULTILINE)


class Commit(NamedTuple):
    id: str
    tree: str
    has_parent: bool
    era: str
    """Changes whenever text leaves the branch. Empty until then."""


class Contents(NamedTuple):
    commit: Commit | None
    marker: Marker | None
    files: Mapping[str, str]
    """The object id of each bucket's file, by name."""
    is_whole: bool = True
    """Whether every one of those objects is there."""


NOTHING = Contents(None, None, {})


def new_era() -> str:
    return os.urandom(8).hex()


def read_commit(workspace: Workspace, commit_id: str) -> Commit:
    content = workspace.read(commit_id)
    if content is None or not content.startswith(b"tree "):
        raise Damaged(f"commit {commit_id} cannot be read")
    header, _, message = content.partition(b"\n\n")
    era = _ERA.search(message)
    tree = header.split()[1].decode()
    return Commit(commit_id, tree, b"\nparent " in header, era[1].decode() if era else "")


def read_contents(workspace: Workspace, commit_id: str) -> Contents:
    commit = read_commit(workspace, commit_id)
    listing = _listing(workspace, "-r", commit.tree)
    if listing is None:
        raise Damaged(f"the list of files in commit {commit_id} cannot be read")
    entries = (entry.partition("\t") for entry in listing)
    every = {name: details.rpartition(" ")[2] for details, _, name in entries if name}
    files = {name: blob for name, blob in every.items() if BUCKET_FILE.fullmatch(name)}
    if MARKER not in every and not files:
        raise Refused(
            "it has a branch named ygg that ygg did not write, and was left as it is. "
            "Rename that branch, or choose another place"
        )
    content = workspace.read(every[MARKER]) if MARKER in every else None
    marker = read_marker(content or b"")
    ids = "".join(f"{blob}\n" for blob in files.values()).encode()
    found = workspace.run("cat-file", "--batch-check=%(objectname)", "--buffer", given=ids)
    return Contents(commit, marker, files, is_whole=found.stdout == ids)


def top_level(workspace: Workspace, commit_id: str) -> list[str]:
    """The names at the top and in `memories/`, which tell yggdrasil-memory's layout."""
    return _listing(workspace, "--name-only", commit_id, ".", "memories/") or []


def _listing(workspace: Workspace, *arguments: str) -> list[str] | None:
    """Read with a limit, since a few trees that name each other can list billions of files."""
    process = workspace.start("ls-tree", "-z", *arguments, stdin=subprocess.PIPE)
    try:
        listing = pipes(process)[1].read(MAX_LISTING_BYTES + 1)
        if len(listing) > MAX_LISTING_BYTES:
            raise TooLarge(f"a list of files of more than {MAX_LISTING_BYTES // MIB} MiB")
        if process.wait():
            workspace.check_size()
            return None
    finally:
        end(process)
    return listing.decode(errors="replace").split("\0")


class Draft:
    """The next commit, as one new pack in the workspace. Files stream to git as they are put."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self._put: list[str] = []
        self._removed: list[str] = []

    def put(self, name: str, content: bytes) -> None:
        self._put.append(name)
        self._send(b"blob\nmark :%d\ndata %d\n%s\n" % (len(self._put), len(content), content))

    def remove(self, names: Iterable[str]) -> None:
        self._removed += names

    def commit(self, *, tree: str | None, parent: str | None, era: str) -> Commit:
        """`tree` with this draft's edits. The committer is fixed, so git needs no identity."""
        mark = len(self._put) + 1
        message = "Sync\n" + (f"\nEra: {era}\n" if era else "")
        commands = [
            f"commit {BRANCH}",
            f"mark :{mark}",
            f"committer ygg <ygg@localhost> {max(0, int(time.time()))} +0000",
            f"data {len(message)}\n{message}",
            *([f"from {parent}"] if parent else []),
            f'M 040000 {tree} ""' if tree else "deleteall",
            *(f"D {name}" for name in self._removed),
            *(f"M 100644 :{number} {name}" for number, name in enumerate(self._put, 1)),
            f"\nget-mark :{mark}\ndone\n",
        ]
        process = self._send("\n".join(commands).encode())
        answer, _ = process.communicate()
        if process.returncode:
            raise self._workspace.failure()
        return read_commit(self._workspace, answer.decode().strip())

    def close(self) -> None:
        if self._process:
            end(self._process)

    def _send(self, commands: bytes) -> "subprocess.Popen[bytes]":
        if self._process is None:
            arguments = "fast-import --quiet --done --force --depth=0".split()
            self._process = self._workspace.start(*arguments, stdin=subprocess.PIPE)
        try:
            pipes(self._process)[0].write(commands)
        except OSError:
            self._process.wait()
            raise self._workspace.failure() from None
        return self._process


def recommit(workspace: Workspace, commit: Commit, parent: str | None) -> Commit:
    """The same files with another history."""
    with closing(Draft(workspace)) as draft:
        return draft.commit(tree=commit.tree, parent=parent, era=commit.era)
