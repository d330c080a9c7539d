"""Reading what a commit holds, and writing the next one.

A commit that has chats has one more parent, its anchor: a commit of the chats' folder alone, which
follows from that folder's content. After a memory is deleted, the branch starts again and caches
lose their tip. The anchor lets git still see that both sides have the chats.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import NamedTuple

from ygg_sync import atomic
from ygg_sync.git.errors import Damaged, Refused
from ygg_sync.git.layout import (
    BRANCH,
    BUCKET_FILE,
    CHATS,
    MARKER,
    MAX_LISTING_BYTES,
    MIB,
    Marker,
    TooLarge,
    read_marker,
)
from ygg_sync.git.workspace import Workspace, end, id_of_object, pipes

_ERA = re.compile(rb"^Era: ([0-9a-f]{16})$", re.MULTILINE)
_CHATS_ERA_DIGITS = 8
_DRAFTED_ANCHOR = "refs/draft"
CHAT_PACKS = "pack-chats"
"""How the name of a pack starts that holds nothing but chats, and so outlasts a memory's delete."""


class Commit(NamedTuple):
    id: str
    tree: str
    has_parent: bool
    """Other than its anchor."""
    era: str
    """Changes whenever text leaves the branch. Empty until then."""
    chats: str
    """The tree of the chats' folder, if it has one."""

    @property
    def anchor(self) -> str:
        signed = "ygg <ygg@localhost> 0 +0000"
        content = f"tree {self.chats}\nauthor {signed}\ncommitter {signed}\n\nChats\n"
        return id_of_object(b"commit", content.encode(), like=self.id)


class Contents(NamedTuple):
    commit: Commit | None
    marker: Marker | None
    files: Mapping[str, str]
    """The object id of each bucket's file, by name."""
    is_whole: bool = True
    """Whether every one of those objects is there."""


NOTHING = Contents(None, None, {})


def new_era(of_chats: str = "") -> str:
    """Its first half stays as `of_chats` if no chat's text has left."""
    return of_chats + os.urandom(8).hex()[len(of_chats) :]


def chats_era(era: str) -> str:
    return era[:_CHATS_ERA_DIGITS].ljust(_CHATS_ERA_DIGITS, "0")


def read_commit(workspace: Workspace, commit_id: str) -> Commit:
    content = workspace.read(commit_id)
    if content is None or not content.startswith(b"tree "):
        raise Damaged(f"commit {commit_id} cannot be read")
    header, _, message = content.partition(b"\n\n")
    era = _ERA.search(message)
    tree = header.split()[1].decode()
    commit = Commit(commit_id, tree, False, era[1].decode() if era else "", _chats(workspace, tree))
    parents = set(re.findall(r"\nparent (\w+)", header.decode(errors="replace")))
    return commit._replace(has_parent=bool(parents - {commit.anchor}))


def _chats(workspace: Workspace, tree: str) -> str:
    entry = re.compile(rb"([^\0]+)\0(.{%d})" % (len(tree) // 2), re.DOTALL)
    content, at = workspace.read(tree) or b"", 0
    while found := entry.match(content, at):
        if found[1] + b"/" == b"40000 " + CHATS.encode():
            return found[2].hex()
        at = found.end()
    return ""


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
    """The next commit, as a new pack in the workspace, and another for its chats."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._rest, self._chats = _Import(workspace), _Import(workspace)

    def put(self, name: str, content: bytes) -> None:
        self._import_of(name).put(name.removeprefix(CHATS), content)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._import_of(name).edits.append(f"D {name.removeprefix(CHATS)}")

    def commit(self, *, base: Commit | None, parent: str | None, era: str) -> Commit:
        """The files of `base` with this draft's edits."""
        parents = [parent] if parent else []
        if (base and base.chats) or self._chats.edits:
            anchor = self.anchor(base.chats if base else "")
            parents.append(anchor.id)
            self._rest.edits.append(f"M 040000 {anchor.tree} {CHATS.rstrip('/')}")
        message = "Sync\n" + (f"\nEra: {era}\n" if era else "")
        tree, now = base.tree if base else "", max(0, int(time.time()))
        return read_commit(self._workspace, self._rest.commit(BRANCH, now, message, parents, tree))

    def close(self) -> None:
        self._rest.close()
        self._chats.close()

    def anchor(self, tree: str) -> Commit:
        folder = self._workspace.objects / "pack"
        before = set(folder.glob("pack-*"))
        anchor = self._chats.commit(_DRAFTED_ANCHOR, 0, "Chats\n", [], tree)
        for path in set(folder.glob("pack-*")) - before:
            atomic.move(path, path.with_name(path.name.replace("pack", CHAT_PACKS, 1)))
        return read_commit(self._workspace, anchor)

    def _import_of(self, name: str) -> "_Import":
        return self._chats if name.startswith(CHATS) else self._rest


class _Import:
    """One run of `git fast-import`. Files stream to it as they are put."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self.edits: list[str] = []

    def put(self, name: str, content: bytes) -> None:
        mark = len(self.edits) + 1
        self.edits.append(f"M 100644 :{mark} {name}")
        self._send(b"blob\nmark :%d\ndata %d\n%s\n" % (mark, len(content), content))

    def commit(self, ref: str, seconds: int, message: str, parents: list[str], tree: str) -> str:
        """The committer is fixed, so git needs no identity."""
        mark = len(self.edits) + 1
        commands = [
            f"commit {ref}",
            f"mark :{mark}",
            f"committer ygg <ygg@localhost> {seconds} +0000",
            f"data {len(message)}\n{message}",
            *(f"{'merge' if number else 'from'} {each}" for number, each in enumerate(parents)),
            f'M 040000 {tree} ""' if tree else "deleteall",
            *self.edits,
            f"\nget-mark :{mark}\ndone\n",
        ]
        process = self._send("\n".join(commands).encode())
        answer, _ = process.communicate()
        if process.returncode:
            raise self._workspace.failure()
        return answer.decode().strip()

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
        return draft.commit(base=commit, parent=parent, era=commit.era)


def write_anchor(workspace: Workspace, commit: Commit) -> None:
    """A fetch brings no parent, and a commit that was made by hand has no anchor."""
    if not workspace.read(commit.anchor):
        with closing(Draft(workspace)) as draft:
            draft.anchor(commit.chats)
