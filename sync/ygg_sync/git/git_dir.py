"""Finding, judging and making a repository's own folder, without running git there."""

import os
import re
from pathlib import Path

from ygg_sync import atomic
from ygg_sync.atomic import flush_folder
from ygg_sync.git import refs
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import BRANCH

LOCK = "ygg.lock"
_WRITTEN_IN = ("objects", "objects/pack", "refs", "refs/heads")
_FILES = {
    "config": "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
    "HEAD": f"ref: {BRANCH}\n",
}


def find(path: Path) -> Path | None:
    """The git directory of a bare repository or of a working tree's top folder."""
    inside = path / ".git"
    if pointer := refs.read_small(inside):  # A linked working tree, or a submodule.
        inside = path / pointer.removeprefix("gitdir:").strip()
        inside = inside / refs.read_small(inside / "commondir")
    for candidate in (inside, path):
        # Allow a missing part: copying can drop empty folders, and a pulled stick can lose a file.
        parts = [(candidate / name).exists() for name in ("HEAD", "config", "objects", "refs")]
        if sum(parts) >= 3 or (parts[0] and parts[1] and _setting(candidate, "bare") == "true"):
            return Path(os.path.realpath(candidate))
    return None


def can_become_one(path: Path) -> bool:
    """Empty, but for litter and for what an interrupted `create` left."""
    return all(
        refs.is_litter(inside.name)
        or inside.name == LOCK
        or (inside.name in _WRITTEN_IN and not any(each.is_file() for each in inside.rglob("*")))
        for inside in path.iterdir()
    )


def create(git_dir: Path) -> None:
    """Adds whatever a bare repository lacks."""
    for folder in _WRITTEN_IN:
        refs.make_folder(git_dir / folder)
    for name, content in _FILES.items():
        if not refs.read_small(git_dir / name):
            write_file(git_dir / name, content)


def write_file(path: Path, content: str) -> None:
    """Unlinks first: on a foreign stick, the path could be a link to one of the user's files."""
    atomic.remove(path)
    with path.open("xb") as file:
        file.write(content.encode())
        file.flush()
        os.fsync(file.fileno())
    refs.share_like_folder(path)
    flush_folder(path.parent)


def hash_name(git_dir: Path) -> str:
    return "sha256" if _setting(git_dir, "objectformat") == "sha256" else "sha1"


def check_readable(git_dir: Path) -> None:
    if _setting(git_dir, "refstorage") not in ("", "files"):
        raise Refused(
            "it keeps its refs in a reftable. Run `git refs migrate --ref-format=files` there, "
            "or make a new repository with --init"
        )


def check_writable(git_dir: Path) -> None:
    for name in _WRITTEN_IN:
        if (git_dir / name).is_symlink():
            raise Refused(f"its {name} is a link to elsewhere. Give the repository that holds it")
    heads = [*git_dir.glob("worktrees/*/HEAD"), *([] if _is_bare(git_dir) else [git_dir / "HEAD"])]
    if any(refs.read_small(head) == f"ref: {BRANCH}" for head in heads):
        raise Refused(
            "a working tree has the branch ygg checked out. Switch it to another branch, "
            "or use a bare repository"
        )


def is_dedicated(git_dir: Path) -> bool:
    """Whether every object in it is ours to remove."""
    return (
        _is_bare(git_dir)
        and refs.every_ref(git_dir).keys() <= {BRANCH}
        and not refs.OBJECT_ID.fullmatch(refs.read_small(git_dir / "HEAD"))
        and not any(
            (git_dir / name).exists() for name in ("worktrees", "index", "objects/info/alternates")
        )
        and not _setting(git_dir, "preciousobjects")
    )


def has_other_work(git_dir: Path) -> bool:
    """Whether it has a branch or tag besides ours, or staged files."""
    others = [name for name in refs.every_ref(git_dir) if not name.endswith(("/ygg", "/HEAD"))]
    return bool(others) or (not refs.every_ref(git_dir) and (git_dir / "index").exists())


def _is_bare(git_dir: Path) -> bool:
    return git_dir.name != ".git" and _setting(git_dir, "bare") in ("", "true")


def _setting(git_dir: Path, name: str) -> str:
    config = refs.read_small(git_dir / "config").lower()
    values = re.findall(rf'^\s*{name}\s*=\s*"?(\w+)', config, re.MULTILINE)
    return str(values[-1]) if values else ""
