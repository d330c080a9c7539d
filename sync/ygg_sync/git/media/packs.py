"""Packing a commit's objects anew.

Chats are most of a repository, so they have packs of their own. A folder and the cache of a remote
keep those when a memory is deleted, and replace only the rest.
"""

from pathlib import Path

from ygg_sync import atomic
from ygg_sync.git.commits import CHAT_PACKS, Commit, write_anchor
from ygg_sync.git.errors import Damaged
from ygg_sync.git.media import git_dir
from ygg_sync.git.workspace import Workspace, last_words

# Each sync adds a pack. Beyond this many, they are joined.
MAX_PACKS = 64
# In a cache: the anchor, all of whose objects are in the chats' packs.
_CACHED_ANCHOR = "refs/chats"
# An index has a header and 256 running counts of four bytes, and then the ids.
_IDS_START = 8 + 256 * 4


def of_chats(objects: Path, *, only_largest: bool = False) -> list[Path]:
    """Their packs and indexes. Packs are joined by packing again what the largest lacks."""
    found = [path for path in git_dir.packs(objects) if path.name.startswith(CHAT_PACKS)]
    if only_largest and found:
        largest = max(found, key=lambda path: path.stat().st_size)
        return [path for path in found if path.stem == largest.stem]
    return found


def pack_chats(workspace: Workspace, commit: Commit, beside: list[Path]) -> list[Path]:
    """A pack and its index, with the anchor and those of its objects that are not `beside`."""
    if not commit.chats:
        return []
    write_anchor(workspace, commit)
    listed = _git(workspace, "rev-list", "--objects", "--no-object-names", commit.anchor).split()
    held = {id for path in beside if path.suffix == ".idx" for id in _ids_in(path, commit.id)}
    lacking = [id for id in listed if id not in held]
    return _pack(workspace, CHAT_PACKS, lacking) if lacking else []


def pack_rest(workspace: Workspace, commit: Commit) -> list[Path]:
    but_chats = [f"^{commit.anchor}", f"^{commit.chats}"] if commit.chats else []
    return _pack(workspace, "pack", [commit.id, *but_chats], "--revs")


def cache_chats(workspace: Workspace, commit: Commit) -> None:
    """Make the workspace ready for `keep_only_chats`."""
    ref, objects = workspace.path / _CACHED_ANCHOR, workspace.objects
    if not commit.chats or git_dir.read_small(ref) == commit.anchor:
        return
    write_anchor(workspace, commit)
    kept = of_chats(objects, only_largest=len(of_chats(objects)) > 2 * MAX_PACKS)
    for path in pack_chats(workspace, commit, kept):
        kept.append(objects / "pack" / path.name)
        atomic.move(path, kept[-1])
    atomic.replace(ref, f"{commit.anchor}\n".encode())
    workspace.close()
    for path in set(of_chats(objects)).difference(kept):
        atomic.remove(path)


def keep_only_chats(cache: Path) -> None:
    """What stays is a git directory that has no memory's text, or nothing."""
    if not (cache / _CACHED_ANCHOR).is_file():
        atomic.remove_tree(cache)
        return
    kept = {cache / name for name in ("config", "HEAD", _CACHED_ANCHOR)}
    kept.update(of_chats(cache / "objects"))
    # In this order, refs go before the objects that they name.
    for path in sorted(cache.rglob("*"), reverse=True):
        if path not in kept and not path.is_dir():
            atomic.remove(path)


def _pack(workspace: Workspace, start: str, wanted: list[str], *options: str) -> list[Path]:
    workspace.close()
    given = "".join(f"{each}\n" for each in wanted).encode()
    name = _git(workspace, "pack-objects", "--quiet", *options, start, given=given).strip()
    return [workspace.path / f"{start}-{name}.{kind}" for kind in ("pack", "idx")]


def _git(workspace: Workspace, *arguments: str, given: bytes = b"") -> str:
    done = workspace.run(*arguments, given=given)
    if done.returncode:
        raise Damaged(f"its objects cannot be packed: {last_words(done.stderr)}")
    return done.stdout.decode()


def _ids_in(index: Path, like: str) -> list[str]:
    if not index.with_suffix(".pack").is_file():
        return []
    with index.open("rb") as file:
        count = int.from_bytes(file.read(_IDS_START)[-4:])
        digits = file.read(min(count * len(like) // 2, index.stat().st_size)).hex()
    return [digits[at : at + len(like)] for at in range(0, len(digits), len(like))]
